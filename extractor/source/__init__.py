"""Reads what a Drive folder holds, and works out how that differs from its last batch.

`mirror` and `monitor` both decide by this package, so that they cannot disagree on what is new.
"""
