"""The gate: decides which new versions are admitted to a dataset, and which wait for a person.

A *newcomer* is a version that is being judged, and the *counted* ones are those whose rows are in the
dataset. A *hold* keeps a newcomer out. The same doubt about a counted version is only a *question*, and its
rows stay.

- `contribution`: what one version gives to one dataset. It is admitted or held as a whole.
- `admitting`: the loop that judges the waiting contributions against those that count.
- `reason`: the base class of a reason to hold a file. `repeats`, `shrinks`, `columns`, `percentages` and
  `order` have the reasons, and `admitting.REASONS` lists them. `checks` words the rule's failed checks.
- `voting`: which newcomers do not fit the published types, and the schema of those that count.
- `timeline`: the order of a dataset's files, which two of those reasons need.
- `decisions`: which holds a person has overruled or dismissed.

Nothing here touches a bucket or sees a cell. It judges by what parsing has recorded on each `ParsedTable`.
"""
