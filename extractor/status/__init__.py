"""Tells people what has arrived and what needs them, from the buckets alone.

1. `overview` reads the few objects that sum the buckets up. None of them grows with a folder's history.
2. `states` gives each folder its state, and `register` adds the batches and files that `batches` shows.
3. `checks` and `deliveries` find the `problems` that `status` shows, with words from `advice`.
4. `notices` compares those with its `ledger`, raises alerts, and sends a `digest` of the difference.

`doctor` stands apart: it checks a set-up, and asks Drive too.
"""
