"""The smallest dataset that tests need: one column `n`, and a file for each number."""

from tests.warehouse.views import File, columns

PLAIN = columns(n="INTEGER")
MERGE = {"mode": "merge", "primary_key": ("n",)}


def numbers(*values):
    return [File(f"{n}.csv", [{"n": n}]) for n in values]


def held(rig, table="t"):
    return sorted(row["n"] for row in rig.box.bigquery.rows(table))
