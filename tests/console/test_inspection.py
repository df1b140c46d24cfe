"""A file's grid and the comparison of two, without a browser."""

import gc
import gzip
import tempfile
import tracemalloc
from decimal import Decimal
from pathlib import Path

import pytest

from extractor.interface.review import comparison, files, history, options
from tests.console.bench import amounts, workbook, zipped


def marks(sheet, row=1):
    return [(each.number, each.role, each.reason) for each in sheet.page(row).rows]


def bad_texts(sheet, row=1):
    return [(each.number, cell.text) for each in sheet.page(row).rows for cell in each.cells if cell.why]


def test_the_grid_has_the_files_own_rows_with_what_became_of_each(bench):
    bench.send(
        {"a.csv": 'Sales;;\n;;\nItem;Day;Net\n"two\nlines";13.03.2026;1,50\nb;14.03.2026;2,00\nTotal;;3,50\n'}
    )

    inspection = bench.inspect("a.csv")

    [sheet] = inspection.sheets
    assert marks(sheet) == [
        (1, "left_out", "title"),
        (2, "left_out", "blank"),
        (3, "header", None),
        (4, "data", None),
        (5, "data", None),
        (6, "left_out", "total"),
    ]
    assert [(it.name, it.type) for it in sheet.columns] == [
        ("item", "STRING"),
        ("day", "DATE"),
        ("net", "NUMERIC"),
    ]
    assert [row.line for row in sheet.page().rows] == [1, 2, 3, 4, 6, 7]
    assert bench.rows("SELECT _row FROM a ORDER BY 1") == [(4,), (5,)]


def test_every_bad_cell_is_marked_on_whichever_page(bench):
    bench.send({"a 2026-03-01.csv": amounts(30)})
    rows = [f"{n},2026-03-15,{'TBD' if n % 5 == 4 else '1.5'}\n" for n in range(300)]
    bench.send({"a 2026-03-02.csv": "id,day,amount\n" + "".join(rows)})

    inspection = bench.inspect("a 2026-03-02.csv")

    [sheet] = inspection.sheets
    found = [each for first in (1, 101, 201, 301) for each in bad_texts(sheet, first)]
    assert found == [(row, "TBD") for row in range(6, 302, 5)]
    assert (sheet.columns[2].type, sheet.columns[2].table_type) == ("STRING", "NUMERIC")
    assert sheet.bad_rows_around(101) == (96, 106)
    [explanation] = files.explanations(bench.cloud, bench.known("a 2026-03-02.csv"))
    assert explanation.message.count("Column amount") == 1 and "'TBD'" in explanation.message


def test_a_ragged_row_below_a_quoted_line_break_is_marked_where_it_stands(bench):
    bench.send({"a.csv": 'id,note\n1,"x\ny"\n2,b\n3,c,surplus\n4,d\n5,e\n'})

    inspection = bench.inspect("a.csv")

    assert [row.text for row in inspection.sheets[0].page().rows if row.faults] == ["3, c, surplus"]


def test_files_that_fail_still_show_their_rows_and_where_to_look(bench):
    bench.send(
        {
            "towns.csv": "town;n\nKöln;1\nBonn;2\n".encode("cp1252"),
            "doubt.csv": "item,n\na,1\nb,2\nc,4\nTotal,99\n",
            "cut.json": '[{"a": 1},\n{"a":',
            "junk.xlsx": b"PK\x03\x04junk",
        }
    )

    towns, doubt, cut, junk = map(bench.inspect, bench.items)

    assert bad_texts(towns.sheets[0]) == [(2, "K\ufffdln")]
    assert (doubt.sheets[0].error.code, [cell.row for cell in doubt.sheets[0].bad_cells]) == (
        "unclear_footer",
        [5],
    )
    assert [(it.option, it.value) for it in options.suggested_in(doubt.sheets[0].error.message)] == [
        ("drop_rows", '"Total"'),
        ("keep_rows", '"Total"'),
    ]
    assert [row.text for row in cut.sheets[0].page().rows] == ['[{"a": 1},', '{"a":']
    assert (junk.error.code, junk.sheets) == ("bad_workbook", [])


def test_the_row_in_doubt_is_marked_whatever_its_tab_and_its_label_are(bench):
    rows = [["item", "n"], ["a", 1], ["b", 2], ["c", 4], ["Total of Ann's", 99]]
    bench.send({"seats.xlsx": workbook(**{"Row 2": rows})})

    (sheet,) = bench.inspect(*bench.items).sheets

    assert [cell.row for cell in sheet.bad_cells] == [5]
    assert [(it.option, it.value) for it in options.suggested_in(sheet.error.message)] == [
        ("drop_rows", '"Total of Ann\'s"'),
        ("keep_rows", '"Total of Ann\'s"'),
    ]


@pytest.mark.parametrize(
    ("cells", "offered"),
    [
        (["1/2/75", "3/4/75"], [("date_format", '"%d/%m/%y"')]),
        (["3 février 2026", "4 août 2026"], [("locale", '"fr_FR"')]),
        (["01/02/2026", "03/04/2026"], [("date_format", '"%d/%m/%Y"'), ("date_format", '"%m/%d/%Y"')]),
        (["31/01/2026", "28/02/2026"], []),
    ],
)
def test_a_note_offers_the_settings_that_may_type_a_column_and_not_those_in_use(bench, cells, offered):
    bench.send({"days.csv": "id,day\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))})

    (note,) = bench.inspect(*bench.items).sheets[0].notes

    assert [(it.option, it.value) for it in options.suggested_in(note)] == offered


@pytest.mark.parametrize(
    "cell",
    ["skip_lines = 3", 'encoding = "gbk"', "Ann's quoting = false", """it's "so", `locale`, trim = true"""],
)
def test_a_cell_that_reads_like_a_setting_is_not_offered(bench, cell):
    rows = [["item", "n"], ["a", 1], ["b", 2], ["c", 4], [f"Total {cell}", 99]]
    bench.send({"seats.xlsx": workbook(**{"Q1 '26": rows})})

    message = bench.inspect("seats.xlsx").sheets[0].error.message

    offered = [options.parse_options({it.option: it.value}) for it in options.suggested_in(message)]
    assert offered == [{"drop_rows": [f"Total {cell}"]}, {"keep_rows": [f"Total {cell}"]}]
    assert options.named_in([message]) == ["drop_rows", "keep_rows", "footer_rows"]


def test_members_tabs_and_records_each_have_a_grid(bench):
    book = workbook(Stock=[["sku", "n"], ["a", 1]], Sites=[[], ["site", "n"], ["x", 2.5]])
    bench.send(
        {
            "all.zip": zipped({"a.csv": amounts(2), "b.xlsx": book}),
            "log.jsonl.gz": gzip.compress(b'{"a":{"b":1}}\n'),
        }
    )

    first, second, log = (
        bench.inspect("all.zip"),
        bench.inspect("all.zip", "b.xlsx"),
        bench.inspect("log.jsonl.gz"),
    )

    assert (first.members, first.member, first.sheets[0].rows) == (["a.csv", "b.xlsx"], "a.csv", 2)
    assert [sheet.tab for sheet in second.sheets] == ["Stock", "Sites"]
    assert [(row.number, row.text) for row in second.sheet("Sites").page().rows] == [
        (1, ""),
        (2, "site, n"),
        (3, "x, 2.5"),
    ]
    assert [row.text for row in log.sheets[0].page().rows] == ['{"b":1}']


@pytest.mark.slow
def test_a_page_of_a_long_file_is_read_by_itself_and_nothing_is_left_behind(bench, tmp_path, monkeypatch):
    bench.send({"long.csv": "id,note\n" + "".join(f'{n},"line\nbreak {n:040}"\n' for n in range(40_000))})
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    inspection = bench.inspect("long.csv")

    tracemalloc.start()
    last = inspection.sheets[0].page(40_001).rows[-1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert (last.number, last.line, last.cells[0].text) == (40_001, 80_000, "39999")
    assert peak < 200_000
    del inspection
    gc.collect()
    assert list(Path(tempfile.tempdir).iterdir()) == []


def test_a_repeat_stands_beside_the_file_that_it_repeats(bench):
    bench.send({"a 2026-03-01.csv": amounts(10)})
    bench.send({"a 2026-03-02.csv": amounts(9) + "8,2026-03-14,8.5\n77,2026-03-14,100\n"})
    catalog, known = bench.workspace.catalog(), bench.known("a 2026-03-02.csv")

    [other] = files.counterparts(catalog, known)
    [table] = comparison.compare(bench.cloud, catalog, known.version, other).tables

    assert other.file.drive_path == "a 2026-03-01.csv"
    assert (table.shared_rows, table.this.own_rows, table.other.own_rows) == (9, 2, 1)
    assert {each.column: each.difference for each in table.totals} == {"id": 76, "amount": Decimal(99)}
    assert table.other.sample[0] == comparison.ComparedRow(11, ["9", "2026-03-14", "9.5"], is_shared=False)


def test_a_correction_stands_beside_its_predecessor_to_which_the_rows_lead(bench):
    bench.send({"a.csv": amounts(20)})
    bench.send({"a.csv": amounts(3)})
    catalog, known = bench.workspace.catalog(), bench.known("a.csv")

    [earlier] = files.counterparts(catalog, known)
    [table] = comparison.compare(bench.cloud, catalog, known.version, earlier).tables
    [origin] = files.origins_of_row(catalog, "shop", "a.csv")

    assert (known.choices, table.this.rows, table.other.rows) == (["accept", "ignore"], 3, 20)
    assert origin.md5 == earlier.file.md5 != known.file.md5

    bench.workspace.pipeline.accept("shop", "a.csv", why="Sold out")
    catalog, past = bench.workspace.catalog(), history.history_of(bench.cloud, known)
    [table] = comparison.compare(bench.cloud, catalog, known.version, past.version("shop", origin.md5)).tables
    assert [each.file.md5 for each in past.versions] == [known.file.md5, origin.md5]
    assert ([each.why for each in past.decisions], table.other.own_rows) == (["Sold out"], 17)
