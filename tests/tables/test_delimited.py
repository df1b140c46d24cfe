from datetime import date
from decimal import Decimal as D

import pytest

from extractor.base.errors import TransientError
from tests.tables.files import MemorySink, refusal, run

HEADER = "id,name,amount,day\n"
BODY = '1,"Lee, Ann",1219.99,2026-01-15\n2,Bo,5.25,2026-02-03\n'
CLEAN = HEADER + BODY
VALUES = {
    "id": [1, 2],
    "name": ["Lee, Ann", "Bo"],
    "amount": [D("1219.99"), D("5.25")],
    "day": [date(2026, 1, 15), date(2026, 2, 3)],
}
FORMS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "a tab after a quote": CLEAN.replace('Ann"', 'Ann"\t'),
    "tabs that pad": HEADER + '1\t,"Lee, Ann \t","1219.99\t",2026-01-15\t\n2\t,Bo\t,"5.25\t",2026-02-03\n',
    "section lines": HEADER + '"Pending items are not shown."\n"Posted items"\n' + BODY,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n  \n\n"),
    "blank rows": CLEAN.replace("\n", "\n,,,\n"),
    "many blank rows first": ",,,\n" * 6000 + CLEAN,
    "dos end mark": CLEAN + "\x1a",
    "semicolons": "id;name;amount;day\n1;Lee, Ann;1.219,99;15.01.2026\n2;Bo;5,25;03.02.2026\n",
    "tabs": "id\tname\tamount\tday\n1\tLee, Ann\t1,219.99\t1/15/2026\n2\tBo\t5.25\t2/3/2026\n",
    "sep line": "sep=:\nid:name:amount:day\n1:Lee, Ann:1219.99:2026-01-15\n2:Bo:5.25:2026-02-03\n",
    "title": "Orders of the month\n\n" + CLEAN,
    "padded title": "Orders,,,\n,,,\n" + CLEAN,
    "details": "Source,Billing,,\nExported,2026-03-01,,\n" + CLEAN,
    "comments": "# Made on Monday, by hand, with care\n" + CLEAN,
    "group names": "Who,,What,\n" + CLEAN,
    "units": HEADER + ",,EUR,\n" + BODY,
    "no units": HEADER + ",,-,\n" + BODY,
    "totals": CLEAN + "Total,,1225.24,\n",
    "totals in a text column": CLEAN + ",Grand total:,1225.24,\n\n",
    "fence": f"```csv\n{CLEAN}```\n",
    "header case": " ID , Name,AMOUNT ,Day\n" + BODY,
    "padding": 'id, name, amount, day\n1, "Lee, Ann", 1219.99, 2026-01-15\n2, Bo , 5.25, 2026-02-03\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on data": HEADER + BODY.replace("\n", ",\n"),
    "trailing separator on header": HEADER.replace("\n", ",\n") + BODY,
    "empty first column": "".join("," + line for line in CLEAN.splitlines(True)),
}


@pytest.mark.parametrize("form", FORMS)
def test_everyday_forms_give_the_clean_result(form):
    assert run(FORMS[form], "ORDERS.CSV").values == VALUES


@pytest.mark.parametrize("form", ["title", "details", "group names", "units", "totals", "blank rows"])
def test_what_is_left_out_is_reported(form):
    assert "Left out" in run(FORMS[form]).notes


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (",a,b\nx,y,z\n", {"column_1": ["x"], "a": ["y"], "b": ["z"]}),
        ("a,b,\nx,y,z\nu,v,w\n", {"a": ["x", "u"], "b": ["y", "v"], "column_3": ["z", "w"]}),
        ("a,,\nx,1,2\ny,3,4\n", {"a": ["x", "y"], "column_2": [1, 3], "column_3": [2, 4]}),
        ("city,2024,2025\nOslo,1,2\n", {"city": ["Oslo"], "_2024": [1], "_2025": [2]}),
        ("a,b\nx,\ny,1\nz,2\n", {"a": ["x", "y", "z"], "b": [None, 1, 2]}),
        ("a,b\nx,none yet\ny,1\nz,2\n", {"a": ["x", "y", "z"], "b": ["none yet", "1", "2"]}),
        (",b\nx,unknown\ny,1\nz,2\n", {"column_1": ["x", "y", "z"], "b": ["unknown", "1", "2"]}),
        ("Source,Billing\nOn,2026-01-01\n\na,b\nx,1\ny,2\n", {"a": ["x", "y"], "b": [1, 2]}),
        (
            ",Q1,,Q2,\nk,in,out,in,out\nx,1,2,3,4\n",
            {"k": ["x"], "q1_in": [1], "q1_out": [2], "q2_in": [3], "q2_out": [4]},
        ),
        ("k,Q1,\n,in,out\nx,1,2\n", {"k": ["x"], "q1_in": [1], "q1_out": [2]}),
        ("a ,b \n x,y\nu,v\n", {"a": [" x", "u"], "b": ["y", "v"]}),
        ("firm,sales\nShell,5\nTotal,7\n", {"firm": ["Shell", "Total"], "sales": [5, 7]}),
        ("firm,sales\nShell,5\nBP,2\nTotal,7\n", {"firm": ["Shell", "BP"], "sales": [5, 2]}),
        ("name\nAnn Lee\nBo\n", {"name": ["Ann Lee", "Bo"]}),
        ("name;price\na;19,99\n", {"name": ["a"], "price": [D("19.99")]}),
        ("name,tags\na,x;y;z\nb,u;v;w\n", {"name": ["a", "b"], "tags": ["x;y;z", "u;v;w"]}),
        ('size,part\n5",disk\n3,"a ""b"""\n', {"size": ['5"', "3"], "part": ["disk", 'a "b"']}),
        ("a,b\n", {"a": [], "b": []}),
    ],
)
def test_shapes_that_could_cost_a_row_or_a_name(text, values):
    assert run(text).values == values


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        ("1,Ann,3\n2,Bo,4\n", "header = false"),
        pytest.param('"",""\n' * 6000 + "a,b\n", "`skip_lines`", id="far down"),
        ("1,Ann,3\n", "header = false"),
        ("name\nLee, Ann\nRoe, Bo\n", "skip_lines = 1"),
        ("a,b,c\nx,y,1\nSubtotal,,99\nz,w,2\n", "drop_rows = "),
        ("Source,Billing\n\nname,count\nx,1\ny,2\n", "skip_lines = 2"),
        ("price\n19,99\n5,25\n", "None of the 2"),
        ("a,b\né,1\n".encode("cp1252"), "`encoding`"),
        (CLEAN.encode("utf-32"), "`encoding`"),
        (CLEAN.encode("utf-16-le"), "`encoding`"),
        ("<!DOCTYPE html><html>Sign in</html>", "HTML"),
    ],
)
def test_what_is_truly_unclear_gets_a_message(text, setting):
    assert setting in refusal(text).message


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("a b\n1 2\n", {"delimiter": " "}, {"a": [1], "b": [2]}),
        ('a||b\n"x||y"||z|\n', {"delimiter": "||"}, {"a": ["x||y"], "b": ["z|"]}),
        ("a§b\nx§é\n", {"delimiter": "§"}, {"a": ["x"], "b": ["é"]}),
        ("a,b\n'x,y',z\n", {"quote": "'"}, {"a": ["x,y"], "b": ["z"]}),
        ('a,b\n"x\\"y",u\\,v\n', {"escape": "\\"}, {"a": ['x"y'], "b": ["u,v"]}),
        ('a,b\n"x,y"\n', {"quoting": False}, {"a": ['"x'], "b": ['y"']}),
        ("1,x\n2,y\n", {"header": False}, {"column_1": [1, 2], "column_2": ["x", "y"]}),
        ("1,2\n3,4\n", {"header": True}, {"_1": [3], "_2": [4]}),
        ('junk,"junk\nx,y\na,b\nu,v\n', {"skip_lines": 2}, {"a": ["u"], "b": ["v"]}),
        ("a,b\nnet,gross\n1,2\n", {"header_rows": 2}, {"a_net": [1], "b_gross": [2]}),
        ("a,b\n1,2\nEnd,x\n2 rows\n", {"footer_rows": 2}, {"a": [1], "b": [2]}),
        ("a,b\nx,2\nTotal,2\n", {"footer_rows": 0}, {"a": ["x", "Total"], "b": [2, 2]}),
        ("a,b\n x ,y\n", {"trim": True}, {"a": ["x"], "b": ["y"]}),
        ("a, b\nx, y\n", {"trim": False}, {"a": ["x"], "b": [" y"]}),
        ("a,b\né,€\n".encode("cp1252"), {"encoding": "cp1252"}, {"a": ["é"], "b": ["€"]}),
        ("a,b\né,€\n".encode("utf-16"), {"encoding": "cp1252"}, {"a": ["é"], "b": ["€"]}),
        ("a,b\né,€\n".encode("utf-32"), {"encoding": "utf-32"}, {"a": ["é"], "b": ["€"]}),
        ("a\tb\né\t€\n".encode("utf-16"), {"encoding": "utf-16"}, {"a": ["é"], "b": ["€"]}),
    ],
)
def test_options(text, options, values):
    assert run(text, **options).values == values


def test_unreadable_rows_are_set_aside_with_line_and_reason():
    text = 'a,b\n1,"two\nlines"\n2\n3,x,y\n4,"open\n5,ok\n6,"fine"\n7,"never closed\n8,last\n'
    error = refusal(text, sink=(sink := MemorySink()), max_rejected_rows=3)
    assert "4 row(s) cannot be read" in error.message
    assert [(row["line"], row["row"], row["reason"][:10]) for row in sink.rejected()] == [
        (4, "2", "it has 1 f"),
        (5, "3,x,y", "it has 3 f"),
        (6, '4,"open', "a quote is"),
        (9, '7,"never closed', "a quote is"),
    ]
    parsed = run(text, max_rejected_rows=4)
    assert (parsed.values["a"], parsed.table.rows_read) == ([1, 5, 6, 8], 8)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_rows_and_line_numbers_hold_across_blocks(end):
    note = f"é{end}" + "x" * 300 + f'{end}""'
    rows = [f'{number},"{note}"' for number in range(22_000)]
    rows[15_000] = "ragged"
    parsed = run(end.join(["n,note", *rows]), max_rejected_rows=1)
    assert parsed.values["n"] == [number for number in range(22_000) if number != 15_000]
    assert set(parsed.values["note"]) == {note[:-1]}
    assert [row["line"] for row in parsed.sink.rejected()] == [2 + 3 * 15_000]


def test_an_unclosed_quote_swallows_nothing_however_much_follows():
    parsed = run('n,v\n0,"open\n' + f"1,{'x' * 200}\n" * 30_000, max_rejected_rows=1)
    assert (parsed.table.rows_written, parsed.table.rows_rejected) == (30_000, 1)


def test_a_second_full_row_of_names_is_refused_with_options_that_each_work():
    text = "Details,Values\nwhen,reading\n2026-01-15,1\n2026-01-16,2\n"
    message = refusal(text).message
    assert all(advice in message for advice in ("header_rows = 2", "skip_lines = 1", "header_rows = 1"))
    assert list(run(text, header_rows=2).types) == ["details_when", "values_reading"]
    assert list(run(text, skip_lines=1).types) == ["when", "reading"]
    assert run(text, header_rows=1).table.rows_written == 3


@pytest.mark.parametrize(
    ("name", "line"), [("t.csv", b"x,%s\n"), ("t.jsonl", b'{"a":"%s"}\n'), ("t.txt", b"%s\n")]
)
def test_bytes_that_are_not_utf8_are_found_however_late(name, line):
    assert refusal(line % (b"y" * 200) * 25_000 + line % b"\xe9", name).code == "wrong_encoding"


def test_the_dialect_is_reported():
    dialect = run(FORMS["semicolons"]).table.dialect
    assert (dialect["delimiter"], dialect["header_line"]) == (";", 1)
    assert run(FORMS["utf-16"]).table.dialect["encoding"] == "utf-16-le"


@pytest.mark.parametrize("text", ["", "\n\n", ",,\n"])
def test_an_empty_file_gives_no_table(text):
    parsed = run(text)
    assert (parsed.result.tables, parsed.notes) == ([], "The file is empty.")


def test_a_failure_of_the_sink_passes_through_and_leaves_nothing():
    class Failing(MemorySink):
        def open(self, target):
            output = super().open(target)
            output.write = self.refuse
            return output

        def refuse(self, data):
            raise TransientError("busy", "Try again.")

    with pytest.raises(TransientError):
        run(CLEAN, sink=(sink := Failing()))
    assert sink.outputs
    assert sink.kept() == {}
