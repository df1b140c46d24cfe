"""`schema` and `parse`, as processes with no cloud settings."""

import gzip
import json
import os
import re
import subprocess
import sys
import zipfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from extractor.config.rules import ColumnRule, DatasetRule, FileRule
from tests.tables.files import jsonl, workbook

ORDERS = "Order No;Price;Day\n007;19,99;31.01.2026\n"


@pytest.fixture
def cli(tmp_path):
    def call(*arguments, status=0, **variables):
        command = [Path(sys.executable).with_name("drive-extractor"), *arguments]
        env = {"PATH": os.environ["PATH"], "COLUMNS": "100", "PYTHONUTF8": "1", **variables}
        env.setdefault("PYTHONPATH", str(Path(__file__).parents[2]))
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    return call


def listing(directory):
    return sorted(path.name for path in directory.iterdir())


def test_duckdb_reads_what_parse_writes(cli, tmp_path):
    (inbox := tmp_path / "in").mkdir()
    (inbox / "orders.csv.gz").write_bytes(gzip.compress(ORDERS.encode()))
    (inbox / "orders.jsonl").write_text(jsonl({"to": {"zip": "01"}, "n": [2**53 + 1]}))
    (inbox / "book.xlsx").write_bytes(workbook(Sales=[["a"], [1]], Costs=[["b"], [2]]))
    (inbox / "scan.pdf").write_bytes(b"%PDF")
    assert "No reader" in cli("parse", "in", "--output", "out")
    out = tmp_path / "out"
    assert listing(out) == ["book_costs.parquet", "book_sales.parquet", "orders.parquet", "orders_2.parquet"]
    assert duckdb.read_parquet(str(out / "orders.parquet")).fetchall() == [
        ("007", Decimal("19.99"), date(2026, 1, 31))
    ]
    assert duckdb.read_parquet(str(out / "orders_2.parquet")).fetchall() == [({"zip": "01"}, [2**53 + 1])]


@pytest.mark.slow
def test_a_failed_member_leaves_only_its_rejected_rows(cli, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("good.csv", ORDERS)
        archive.writestr("bad.csv", "a,b\n1,2\n3\n")
    assert "line 3: it has 1 field(s)" in cli("parse", "all.zip", "-o", "out", status=1)
    assert listing(tmp_path / "out") == ["bad.rejected.jsonl", "good.parquet"]
    (tmp_path / "extractor.toml").write_text('[[dataset]]\npattern = "bad.csv"\nfooter_rows = 1\n')
    cli("parse", "all.zip", "-o", "out", "--set", "output_format=jsonl")
    assert listing(tmp_path / "out") == ["bad.jsonl", "good.jsonl", "good.parquet"]


@pytest.mark.slow
def test_the_tabs_of_one_dataset_become_one_table(cli, tmp_path):
    tabs = {"Jan 2026": [["zip", "sum"], [10001, 5]], "Feb 2026": [["zip", "sum"], ["00501", 0.5]]}
    (tmp_path / "sales.xlsx").write_bytes(workbook(**tabs, Notes=[["a", "b"], [1, 2]]))
    cli("parse", "sales.xlsx", "-o", "out")
    assert listing(tmp_path / "out") == ["sales.parquet", "sales_notes.parquet"]
    assert duckdb.read_parquet(str(tmp_path / "out" / "sales.parquet")).fetchall() == [
        ("10001", 5, "Jan 2026"),
        ("00501", Decimal("0.5"), "Feb 2026"),
    ]
    cli("parse", "sales.xlsx", "-o", "lines", "--set", "output_format=jsonl")
    assert (tmp_path / "lines" / "sales_notes.jsonl").read_text() == '{"a":1,"b":2}\n'
    assert (tmp_path / "lines" / "sales.jsonl").read_text().count('"_tab"') == 2


def test_tabs_in_two_currencies_keep_their_symbols(cli, tmp_path):
    tabs = {"Jan 2026": [["n", "fee"], [1, "$5.00"]], "Feb 2026": [["n", "fee"], [2, "€6.00"]]}
    (tmp_path / "sales.xlsx").write_bytes(workbook(**tabs))
    cli("parse", "sales.xlsx", "-o", "out")
    assert duckdb.read_parquet(str(tmp_path / "out" / "sales.parquet")).fetchall() == [
        (1, "$5.00", "Jan 2026"),
        (2, "€6.00", "Feb 2026"),
    ]


def test_tabs_that_would_lose_the_vote_are_written_apart(cli, tmp_path):
    tabs = {
        f"{month} 2026": [["n", "sum"], [1, 5], [2, last]]
        for month, last in (("Jan", 7), ("Feb", 7), ("Mar", "TBD"))
    }
    (tmp_path / "sales.xlsx").write_bytes(workbook(**tabs))
    assert "row 3 has 'TBD'" in cli("parse", "sales.xlsx", "-o", "out")
    assert listing(tmp_path / "out") == [f"sales_{month}_2026.parquet" for month in ("feb", "jan", "mar")]


def test_parse_does_not_replace_its_input(cli, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"A": 1}\n')
    assert "would replace an input" in cli(
        "parse", "a.jsonl", "-o", ".", "-s", "output_format=jsonl", status=1
    )
    assert (tmp_path / "a.jsonl").read_text() == '{"A": 1}\n'


@pytest.mark.slow
def test_schema_shows_types_and_rows_as_text(cli, tmp_path):
    (tmp_path / "orders.csv").write_text(ORDERS + "[red]\x1b[2J;1;01.02.2026\n")
    shown = cli("schema", "orders.csv")
    assert all(
        part in shown for part in ("order_no", "Order No", "NUMERIC", "%d.%m.%Y", "19.99", "[red]\\x1b[2J")
    )
    (table,) = json.loads(cli("schema", ".", "--json", "--rows", "1"))[0]["tables"]
    assert [column["type"] for column in table["schema"]] == ["STRING", "NUMERIC", "DATE"]
    assert table["first_rows"] == [{"order_no": "007", "price": "19.99", "day": "2026-01-31"}]
    assert listing(tmp_path) == ["orders.csv"]


@pytest.mark.slow
def test_output_in_an_ascii_locale(cli, tmp_path):
    (tmp_path / "Größe.csv").write_text("Größe,n\n語,1\n")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "\\u8a9e" in cli("schema", ".", **ascii_only)
    assert ".parquet" in cli("parse", ".", "-o", "out", **ascii_only)


def test_pandas_is_not_imported(cli, tmp_path):
    (tmp_path / "orders.csv").write_text(ORDERS)
    imported = cli("parse", "orders.csv", "-o", "out", PYTHONPROFILEIMPORTTIME="1")
    assert ("pyarrow.lib" in imported, "pandas.core" in imported) == (True, False)


@pytest.mark.slow
def test_slips_on_the_command_line(cli):
    assert "no file or directory nowhere.csv" in cli("schema", "nowhere.csv", status=1)
    assert "no option delimeter; try delimiter" in cli("schema", ".", "--set", "delimeter=;", status=1)


def test_the_index_has_every_option_under_its_kind_of_rule_and_links_to_a_page_that_explains_it():
    docs = Path(__file__).parents[2] / "docs"
    rules, index = (docs / "rules.md").read_text().split("## Index of options")
    for_both, for_datasets = index.split("### ")[1:]

    def options_in(section):
        found = set()
        for cell, page in re.findall(r"^\| (`.*?) \|.*?\]\(([^#]*)#", section, re.MULTILINE):
            names = re.findall(r"`(\w+)`", cell)
            text = (docs / page).read_text() if page else rules
            assert [name for name in names if not re.search(rf"`{name}`|\b{name} = ", text)] == []
            found.update(names)
        return found

    everything = {*DatasetRule.model_fields, *ColumnRule.model_fields}
    assert options_in(for_both) == set(FileRule.model_fields)
    assert options_in(for_datasets) == everything - set(FileRule.model_fields)


def test_parse_names_each_bad_member_and_holds_back_only_its_dataset(cli, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("a 2026-01.csv", "k,n\na,1\nb,2,3\nc,4\nd,5\n")
        archive.writestr("a 2026-02.csv", "k,n\na,1\n")
        archive.writestr("good.csv", ORDERS)
        archive.writestr("b.json", '{"a": ')
    said = cli("parse", "all.zip", "--output", "out", status=1)
    assert all(part in said for part in ("a 2026-01.csv", "max_rejected_rows", "b.json"))
    assert listing(tmp_path / "out") == ["a 2026-01.rejected.jsonl", "good.parquet"]


@pytest.mark.slow
def test_a_bad_tab_is_reported_beside_the_good_one_and_a_tab_may_be_named_like_a_number(cli, tmp_path):
    tabs = {"5_2": [["n"], [1], [-2]], "Notes": [["n"], [1], ["x"]]}
    (tmp_path / "t.xlsx").write_bytes(workbook(**tabs))
    rules = ("--set", 'types={n="integer"}', "--set", 'checks={Positive="n > 0"}')

    good, bad = json.loads(cli("schema", "t.xlsx", "--json", *rules, status=1))
    said = cli("parse", "t.xlsx", "-o", "out", "--set", "sheet=5_2", *rules, status=1)

    assert [table["tab"] for table in good["tables"]] == ["5_2"]
    assert [(each["tab"], each["row"]) for each in bad["error"]["bad_cells"]["cells"]] == [("Notes", 3)]
    assert "tab 5_2, row 3, column n: '-2'. Positive" in said
    assert listing(tmp_path / "out") == ["t.parquet"]


def test_no_dataset_is_named_like_the_table_of_files(cli, tmp_path):
    (tmp_path / "t.csv").write_text(ORDERS)
    (tmp_path / "extractor.toml").write_text('[[dataset]]\nname = "_files"\n')

    assert "choose another name" in cli("schema", "t.csv", status=1)
