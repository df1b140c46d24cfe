"""Turns the mirrored files, the rules and people's decisions into the next state of the tables.

The words used here:
- A *version* is one state of a file's bytes. A *reading* records what parsing it gave: its tables, facts
  about them, and where their rows are. The rows are in *outputs*, which are objects that never change.
- A version *counts* when its rows are in a dataset. The *gate* either *admits* a new version, so that it
  counts, or *holds* it until a person has looked. That result is its *verdict*.
- While a file's newest version is held, the earlier one goes on counting, as its *predecessor*.
- Rows are *frozen* if their version can no longer be read, so that they must stay as they were written.
- A table's *evidence* says which types its values allow. Its *file schema* has the types that its rows were
  written in. If the dataset needs other types, the file gets a *second reading*.
- To *commit* is to store the next catalog. To *expose* it is to update all that readers see.

The steps, which `publisher` runs:
1. `committed` reads the catalog. `starting_point` and `admissions` take from it which versions count now.
   With no catalog, `takeover` gets that from the archive.
2. `survey` reads the folders' manifests and the `results` of jobs. `files`, `removals` and `counting` say
   which files there are, and `drafts` pairs each, and its `predecessors`, with a reading.
3. `verdicts` decides which rows are published. `assessments` prepares each file, the `gate` admits or holds
   it and chooses the types, and `history` adds the earlier versions.
4. `plan` takes the folders that are complete, and names the files that must be read for the others.
5. `commit` builds the next catalog, with `repack` for shared outputs, `moves` for files that are between
   two folders, and `events` for what people are told.
6. `expose` makes all that readers see equal to that catalog, through `datasets` and `reporting`, and
   `verdict_record` adds the verdicts to the archive.

They need no lock: whoever finds a commit that is not exposed yet exposes it before making the next, and each
write of that step is safe from a process that has stalled.
"""
