"""Makes the tables equal to a function of the live files and the rules.

1. `survey` reads the folders' manifests and the `results` of jobs. `drafts` pairs each file with a reading.
2. `verdicts` decides which rows are published. It asks `counting` which files count, `voting` which types
   win, and `stale` which rows stay of a file that fails.
3. `plan` takes the folders that are complete, and names the files that must be read for the others.
4. `commit` builds the next catalog, with `repack` for shared outputs and `events` for what people are told.
5. `expose` makes all that readers see equal to that catalog, through `datasets` and `reporting`.

`publisher` runs these steps. There is no lock: whoever finds a commit that is not exposed yet exposes it
before making the next, and each write of that step is safe from a process that has stalled.
"""
