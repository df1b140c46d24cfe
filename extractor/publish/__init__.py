"""Makes the tables equal to a function of the live files and the rules.

1. `files` says which versions of which files a folder needs, and `drafts` finds a reading for each.
2. `verdicts` decides which of them count, holds the vote on types, and names what must be read again.
3. `plan` takes every folder that is complete, and `commit` writes the next catalog by compare-and-swap.
4. `expose` makes views, schemas, `parsed/`, reports and `.parsed` equal to that catalog.

`publisher` runs these steps. There is no lock: whoever finds a commit that is not exposed yet exposes it
before making the next, and each write of that step is safe from a process that has stalled.
"""
