"""What stands above, below and inside a table, and the ways in which programs punctuate one."""

import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extractor.tables.failures import ParseError
from tests.tables.files import MemorySink, refusal, run, sheet_of, sifted, workbook

TABLE = "day,item,n\n2026-01-15,pen,1\n2026-01-16,ink,5\n"


@pytest.mark.parametrize(
    "notes",
    [
        "\nConfidential\n",
        "End of report\n",
        "\nGenerated at,,10:30\n",
        "2 rows selected\n",
        ",,\nNotes:,,\n1. Prices include tax.,,\n",
        "\nExported:,2026-02-01 09:00\n",
        "\nPrices may change, and are shown, where known, in euros\n",
    ],
)
def test_notes_below_are_left_out_and_the_types_hold(notes):
    for data, name in (TABLE + notes, "t.csv"), (sheet_of(TABLE + notes), "t.xlsx"):
        parsed = run(data, name)
        assert (parsed.values["n"], parsed.types["day"]) == ([1, 5], "DATE")
        assert "below the table" in parsed.notes


@pytest.mark.parametrize("last", ["Cy,\n", "\nCy,\n", "\nCy,4\n", "Cy van der Berg,4\n", "Cy,unknown\n"])
def test_a_last_row_of_data_is_no_note(last):
    assert run("name,n\nAnn,1\nBo,5\n" + last).table.rows_written == 3


def test_a_word_for_a_number_below_a_sparse_row_starts_no_table():
    assert run("name,n\nAnn,1\nBo,\nCy,ill\nDi,2\nEd,7\n").table.rows_written == 5


@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_last_row_with_a_word_for_its_date_is_no_note(gap):
    assert run(TABLE + gap + "unknown,pad,\n").values["item"] == ["pen", "ink", "pad"]


@pytest.mark.parametrize("cut", ["2026-01-17,pad", "2026-01-17,pad\n", "2026-0"])
def test_one_short_last_row_is_a_cut_file(cut):
    assert refusal(TABLE + cut).code == "rejected_rows"


def test_every_row_is_header_data_or_listed():
    text = "Report\n\nday,item,n\n,,pcs\nJanuary,,\n2026-01-15,pen,1\n\n2026-01-16,draft,2\n"
    text += "2026-01-17,ink,5\nday,item,n\n2026-01-18,pad,4\nTotal,,10\nSource: tills\n"
    numbers, left_out = sifted(text, drop_rows="DRA*")
    assert numbers == [6, 9, 11]
    assert [(row.row, row.reason) for row in left_out.rows] == [
        (1, "title"), (4, "units"), (5, "heading"), (8, "drop_rows"),
        (10, "header"), (12, "total"), (13, "note"),
    ]  # fmt: skip
    assert (left_out.header_rows, left_out.counts["blank"]) == ([3], 1)


def test_a_second_header_may_start_with_the_word_total():
    assert refusal("who,pay\nAnn,10\nBo,20\nCy,5\n\nTotal hours,Total pay\n\n7,35\n").code == "second_table"


def test_details_between_the_header_and_the_data_are_not_taken_for_rows():
    text = (
        "label,output\nseries,0105\nperiod,\n2020-02,106.37\n2020-01,107.59\n2019-12,104.49\n2019-11,99.5\n"
    )
    assert "header_rows = 2" in refusal(text).message
    assert run(text, header_rows=3).table.rows_written == 4


def test_names_that_head_each_group_again_are_no_rows():
    text = "line,2025,2026\nIn,Year 1,Year 2\na,1,2\nb,3,4\nc,5,9\n\nOut,Year 1,Year 2\nd,1,7\ne,2,8\nf,4,4\n"
    assert refusal(text).code == "second_table"


def test_drop_rows_takes_rows_that_would_be_rejected():
    assert run("a,b\n1,2\nPage 1\n3,4\nPage 2\n5,6\n", drop_rows=["Page *"]).values["a"] == [1, 3, 5]


@pytest.mark.parametrize(
    "second",
    [
        "\nday,item,n\n2026-02-01,pad,3\n",
        "\nReturns\nwhen,why,count\n2026-02-01,torn,3\n",
        "\nshop,staff\nOslo,3\nRome,4\n",
        "n,day,item\n3,2026-02-01,pad\n",
    ],
)
def test_a_second_table_is_refused(second):
    for data, name in (TABLE + second, "t.csv"), (sheet_of(TABLE + second), "t.xlsx"):
        error = refusal(data, name)
        assert error.code == "second_table"
        skipped = int(error.message.split("skip_lines = ")[1].split()[0])
        assert 3 in run(data, name, skip_lines=skipped).rows[0].values()
        if "stop_at_empty_row" in error.message:
            assert run(data, name, stop_at_empty_row=True).values["n"] == [1, 5]


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("Day,Travel,,Cost\n,Air,Rail,\n", ["day", "travel_air", "travel_rail", "cost"]),
        ("Day,Staff,,Cost\n,Paid,,\n,Full,Part,\n", ["day", "staff_paid_full", "staff_paid_part", "cost"]),
        ("Made by hand, on a Monday, in May, with care, for you\nday,a,b,c\n", ["day", "a", "b", "c"]),
        ("day,a,b,c\n(local),(in kg),(in m),(in s)\n", ["day", "a", "b", "c"]),
    ],
)
def test_headers(top, names):
    parsed = run(top + "2026-01-15,1,2,3\n2026-01-16,4,5,9\n2026-01-17,7,1,8\n")
    assert (list(parsed.types), parsed.table.rows_written) == (names, 3)


def test_names_of_groups_above_a_whole_header_are_a_title():
    assert list(run("Details,,Values\nsku,shop,price\nA1,North,5\nB2,South,7\n").types) == [
        "sku",
        "shop",
        "price",
    ]


def test_a_single_column_keeps_its_header_whatever_follows():
    book = workbook(["answer"], [1], [], ["a"], [2.5], ["abc"], [False])
    assert run(book, "t.xlsx").values == {"answer": ["1", "a", "2.5", "abc", "false"]}


def test_a_first_row_that_is_surely_data_is_kept_and_one_that_may_be_names_is_refused():
    rows = "".join(f"{n},0.{9 - n},0.9,0.{n}\n" for n in range(1, 7))
    assert (run(rows).table.rows_written, "columns are numbered" in run(rows).notes) == (6, True)
    assert refusal("0,400,410,420\n" + rows).code == "unclear_header"
    assert refusal("101\n102\nA103\nA104\n").code == "unclear_header"


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('id\tv\tn\n1\t"Blue\t4\n2\tLamp\t5\n3\t27"\t6\n', ['"Blue', "Lamp", '27"']),
        ('id\tv\n1\t"Best" pick\n2\t"plain"\n', ['"Best" pick', '"plain"']),
        ('id\tv\n1\t"two\nlines"\n2\t"a ""b"""\n', ["two\nlines", 'a "b"']),
        ('id,v\n1,"say \\"hi\\" now"\n2,C:\\temp\n', ['say "hi" now', "C:\\temp"]),
        ('id,v\n1,"C:\\temp\\"\n2,x\n', ["C:\\temp\\", "x"]),
        ("'id','v'\n'1','Lee, Ann'\n'2','O''Hara'\n", ["Lee, Ann", "O'Hara"]),
        ("id,v\n1,'tis\n2,'twas\n", ["'tis", "'twas"]),
        ('id,v\n1,="00123"\n2,"=""007"""\n3,=""\n', ["00123", "007", None]),
        ('"n";"v"\n"a";1;"x"\n"b";2;"y"\n', ["x", "y"]),
        ("id,answer,v\n1,yes\n2,no,late\n3,yes\n4,no\n", [None, "late", None, None]),
    ],
)
def test_punctuation(text, values):
    assert run(text).values["v"] == values


def test_a_stray_quote_far_down_a_tsv_swallows_nothing():
    text = "id\tv\tn\n" + "1\tx\t2\n" * 6000 + '1\t"Blue\t4\n2\tLamp\t5\n3\t27"\t6\n'
    assert "quoting = false" in refusal(text).detail
    assert run(text, quoting=False).table.rows_written == 6003


@pytest.mark.parametrize(
    "rows",
    ["1,a\nb,2\n2,c,3\n3,d\ne,4\n", "1,a,2\n2,5\n3,6\n4,b,1\n", "1,a,\n2,b,\n3,\n4,\n"],
    ids=["line breaks", "a field lacking in the middle", "other rows write their empty fields"],
)
def test_short_rows_that_are_no_habit_are_rejected(rows):
    assert "short_rows" in refusal("id,name,n\n" + rows).detail


def test_short_rows_settles_it():
    assert run("a,b\n1,2\n3\n", short_rows="pad").values == {"a": [1, 3], "b": [2, None]}
    assert refusal("a,b,c\n1,x\n2,y\n", short_rows="reject").code == "rejected_rows"


def test_a_header_one_short_is_ambiguous():
    text = "qty,price,comment\nA1,2,3.50,\nB2,4,1.25,\n"
    assert "one field more than the header" in refusal(text).message
    assert run(text, row_names=True).values["qty"] == [2, 4]
    assert run(text, row_names=False).values["qty"] == ["A1", "B2"]
    assert refusal("name,price\nAnn,19,99\nBo,5,25\n").code == "unclear_header"


def test_a_mark_at_the_end_of_each_line_is_not_taken_for_the_delimiter():
    assert "`delimiter`" in refusal("id,grade;\n1,A;\n2,B;\n").message


@pytest.mark.parametrize("options", [{}, {"skip_lines": 3}])
@pytest.mark.parametrize("bad", ["", "ragged\n"], ids=["by Arrow", "row by row"])
def test_rows_are_numbered_as_a_spreadsheet_shows_them(options, bad):
    text = f'"A title\nof two lines"\n\nid,note\n1,"a\nb"\n\n2,c\n{bad}3,d\n'
    parsed = run(text, sink=(sink := MemorySink()), metadata_columns=["row"], max_rejected_rows=1, **options)
    assert parsed.values["_row"] == [4, 6, 7 + bool(bad)]
    assert [row["line"] for row in sink.rejected()] == [9] * bool(bad)


@pytest.mark.parametrize(
    ("file", "tabs", "datasets"),
    [
        ("budget.xlsx", ["Jan 2026", "February", "Mar-26", "März", "2026-04", "2025"], ["budget"] * 6),
        ("budget.xlsx", ["April", "Mrz 26", "Maerz", "Marz", "Aout"], ["budget"] * 5),
        ("budget.xlsx", ["Costs Jan", "Costs Feb", "Marketing"], ["budget_costs"] * 2 + ["budget_marketing"]),
        ("sales 2026-01-15.xlsx", ["Sales 2026-01-15", "Sales"], ["sales", "sales"]),
        (
            "quarterly_sales_by_region_2026-01-15.xlsx",
            ["quarterly_sales_by_region_2026-"],
            ["quarterly_sales_by_region"],
        ),
        ("t.xlsx", ["Sheet1", "Sheet2", "Store 2041"], ["t", "t_sheet2", "t_store_2041"]),
    ],
)
def test_tabs_that_differ_only_by_a_date_share_a_dataset(file, tabs, datasets):
    parsed = run(workbook(**{tab: [["n"], [1]] for tab in tabs}), file)
    assert [table.dataset for table in parsed.result.tables] == datasets


def test_a_bad_value_is_rejected_with_its_line_and_not_its_row():
    refusal('n,note\n1,"a\nb"\n\nx,c\n', sink=(sink := MemorySink()), types={"n": "integer"})
    assert [row["line"] for row in sink.rejected()] == [5]


def test_sheet_takes_a_glob():
    book = workbook(**{tab: [["n"], [1]] for tab in ("Shop A", "Summary", "Shop B")})
    tables = run(book, "t.xlsx", sheet="shop *", name="shops").result.tables
    assert [(table.dataset, table.tab) for table in tables] == [("shops", "Shop A"), ("shops", "Shop B")]


CELLS = st.sampled_from(
    ["", "", " ", "1", "2", "3", "10.5", "2026-01-15", "n/a", "Ann", "Total", "Note: a b", "# x"]
)
OPTIONS = [{}, {}, {"header": False}, {"footer_rows": 1}, {"stop_at_empty_row": True}, {"drop_rows": "A*"}]


@pytest.mark.slow
@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.lists(CELLS, min_size=3, max_size=3) | st.lists(CELLS, max_size=4), min_size=1, max_size=9),
    st.sampled_from(OPTIONS),
    st.booleans(),
)
def test_no_row_goes_missing_unreported(rows, options, as_sheet):
    text = "".join(",".join(row) + "\n" for row in rows)
    file = (sheet_of(text), "t.xlsx") if as_sheet else (text, "t.csv")
    options = {**options, "header_rows": 1} if len(rows) % 2 else options
    try:
        parsed = run(*file, metadata_columns=["row"], **options)
    except ParseError:
        return
    if not parsed.result.tables:
        return
    numbers, left_out = parsed.values["_row"], parsed.table.left_out
    accounted = sorted([*numbers, *(row.row for row in left_out.rows)])
    filled = [number for number, row in enumerate(rows, 1) if "".join(row).strip()]
    header = [number for number in filled if number not in accounted]
    assert sorted(accounted + header) == filled
    assert not any(header[0] < number < header[-1] for number in accounted if header)
    assert parsed.table.dialect["header_line"] == min(header, default=None)
    assert left_out.header_rows == header


def test_one_word_over_two_columns_of_words_may_be_a_title():
    text = ",Staff\nname,town\nAnn,Oslo\nBo,Rome\n"
    for data, name in (text, "t.csv"), (sheet_of(text), "t.xlsx"):
        error = refusal(data, name)
        assert (error.code, "skip_lines = 1 if it is the header" in error.message) == ("unclear_header", True)
        assert run(data, name, skip_lines=1).values == {"name": ["Ann", "Bo"], "town": ["Oslo", "Rome"]}
        assert run(data, name, header_rows=1).values["staff"] == ["town", "Oslo", "Rome"]
    assert run(",town\nAnn,Oslo\nBo,Rome\nCy,Oslo\n").values["town"] == ["Oslo", "Rome", "Oslo"]


@pytest.mark.parametrize(("size", "option"), [(3, "stop_at_empty_row = true"), (150, "footer_rows = 4")])
def test_the_panels_of_a_dashboard_are_neither_rows_nor_notes(size, option):
    top = [["Gas report", *[None] * 5, "Month", "Jan", "Feb", "Mar", "Apr", "May"]]
    top += [[*[None] * 6, "Price", 2.5, 3.5, 4.5, 5.5, 1.5]] * size
    panel = [["Prices by place:"], ["Cash", 1.5, 1.75], ["Month", 2.5, 2.75], ["Year", 3.5, 3.25]]
    book = workbook(*top, [], *panel)
    error = refusal(book, "t.xlsx")
    assert (error.code, option in error.message) == ("second_table", True)
    assert run(book, "t.xlsx", **tomllib.loads(option)).values["month"] == ["Price"] * size


def test_a_panel_too_long_to_be_notes_is_a_second_table():
    top = [["Gas report", *[None] * 5, "Month", "Jan", "Feb", "Mar", "Apr", "May"]]
    top += [[*[None] * 6, "Price", 2.5, 3.5, 4.5, 5.5, 1.5]] * 3
    panel = [["Prices by place:"], *([f"p{n}", 1.5 + n, 1.75] for n in range(150))]
    book = workbook(*top, [], *panel)
    assert refusal(book, "t.xlsx").code == "second_table"
    assert run(book, "t.xlsx", stop_at_empty_row=True).values["month"] == ["Price"] * 3
