"""Reads a job's files: unwraps them, parses them, and writes outputs and a result.

It takes no lock and changes no object, so deliveries may repeat, overlap and come late. Nothing that it
writes is seen by a reader of the tables until `publish` commits it.
"""
