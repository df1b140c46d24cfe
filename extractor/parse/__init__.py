"""The bucket side of `parse`. A file goes through these modules in turn:

- `run`: is the message still current, and is there anything left to do?
- `drafts`: the engine reads each part, into `staging`. Nothing is visible yet.
- `schemas`: each dataset's schema is widened to hold the file, by compare-and-swap.
- `claim`: the report is claimed, the outputs are swapped in, and the report is finished.
- `conclude`: the batch's last file has `widen` bring earlier outputs along, and writes `.parsed`.
"""
