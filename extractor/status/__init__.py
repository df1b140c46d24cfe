"""Answers "did my file arrive?" from the buckets alone."""
