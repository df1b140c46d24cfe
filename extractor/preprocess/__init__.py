"""Takes a committed batch to the parsers: tells the watches, and packs the files to be read into jobs."""
