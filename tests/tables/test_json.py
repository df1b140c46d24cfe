import json
import random
from datetime import date
from decimal import Decimal as D

import pytest

from extractor.tables.datasets.pages import check_pages
from extractor.tables.formats import sparse_records
from tests.tables.files import MemorySink, jsonl, read, refusal, run

RECORDS = [{"id": 1, "Ship To": {"zip": "01234", "on": "2026-01-02"}, "kg": [1.5]}, {"id": 2, "kg": []}]
ROWS = [
    {"id": 1, "ship_to": {"zip": "01234", "on": date(2026, 1, 2)}, "kg": [D("1.5")]},
    {"id": 2, "ship_to": None, "kg": []},
]
FORMS = {
    "lines": jsonl(*RECORDS),
    "crlf, bom and blanks": "\ufeff\r\n" + jsonl(*RECORDS).replace("\n", "\r\n \r\n"),
    "array": json.dumps(RECORDS),
    "indented": json.dumps(RECORDS, indent=2),
    "one after another": "".join(json.dumps(record, indent=2) for record in RECORDS),
    "comment": "// exported\n" + json.dumps(RECORDS, indent=2),
    "trailing comma": json.dumps(RECORDS)[:-1] + ",]",
    "fence": f"```json\n{jsonl(*RECORDS)}```",
}


@pytest.mark.parametrize("name", ["t.json", "t.JSONL"])
@pytest.mark.parametrize("form", FORMS)
def test_everyday_forms(form, name):
    parsed = run(FORMS[form], name)
    assert parsed.rows == ROWS
    assert ("Ship To.zip", "ship_to.zip") in parsed.table.names


@pytest.mark.parametrize(
    ("spellings", "values"),
    [
        (["1.234", "1E5", "NaN"], [D("1.234"), 100000, None]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["19.90", '"x"', "true"], ["19.90", "x", "true"]),
        (['"12"', '""', "3"], [12, None, 3]),
        (['""', '"NA"', "null"], ["", "NA", None]),
        (['{"a":1.50}', "[2]", '"x"'], ['{"a":1.50}', "[2]", "x"]),
        (["[[1],[2,3]]", "null"], [[{"value": [1]}, {"value": [2, 3]}], None]),
        (["[1,[2]]"], [["1", "[2]"]]),
        (["{}", "null"], [None, None]),
        (["[]", "[]"], [[], []]),
    ],
)
def test_values(spellings, values):
    assert run("".join(f'{{"v":{text}}}\n' for text in spellings), "t.jsonl").values["v"] == values


@pytest.mark.parametrize("shape", ["lines", "array"])
@pytest.mark.parametrize(
    ("usual", "late", "ends"),
    [
        ("100", "19.99", [100, D("19.99")]),
        ("19.90", '"007"', ["19.90", "007"]),
        ("[1.50]", '[2.5,"007"]', [["1.50"], ["2.5", "007"]]),
        ("1.5", "9" * 45 + ".5", ["1.5", "9" * 45 + ".5"]),
        ("1.5", "12345678901234567890", ["1.5", "12345678901234567890"]),
        ("0.1234567890123", "9007199254740993", ["0.1234567890123", "9007199254740993"]),
        ("1", "12345678901234567890", ["1", "12345678901234567890"]),
        ("1.5", "1e-60", [1.5, 1e-60]),
        ("1.5", "9.5e35", [1.5, 9.5e35]),
        ("1.0", "2.5", [1, D("2.5")]),
        ("null", "5", [None, 5]),
        ("true", '"n/a"', [True, None]),
        ('{"a":1}', '{"a":2,"b":"x"}', [{"a": 1, "b": None}, {"a": 2, "b": "x"}]),
        ('{"a":1}', "7", ['{"a":1}', "7"]),
        ("[]", '[{"a":1}]', [[], [{"a": 1}]]),
    ],
)
def test_a_late_value_is_not_lost_on_the_quick_path(shape, usual, late, ends):
    records = [f'{{"n":1,"v":{text}}}' for text in [usual] * 2000 + [late] + [usual] * 2]
    text = "\n".join(records) if shape == "lines" else f"[{','.join(records)}]"
    values = run(text, "t.json").values["v"]
    assert (len(values), values[1500], values[2000]) == (2003, *ends)


def test_a_late_key_is_kept_and_left_out_ones_are_not():
    text = jsonl(*[{"a": 1, "skip": 2}] * 2000, {"a": 2, "b": "x"})
    assert run(text, "t.jsonl").rows[-1] == {"a": 2, "skip": None, "b": "x"}
    assert run(text, "t.jsonl", select=["b", "a"]).rows[-1] == {"b": "x", "a": 2}


@pytest.mark.parametrize("name", ["t.jsonl", "t.json"])
@pytest.mark.parametrize(
    "options", [{}, {"types": {"k7": "integer", "more": "json"}, "max_rejected_rows": 9}]
)
def test_records_with_few_of_many_keys_give_what_other_records_do(monkeypatch, name, options):
    values = [1, 2.5, "2026-01-02", "007", None, True, [1], "NA"]
    records = [
        {"id": n, f"k{n % 240}": values[n % 8], "more": {f"m{n % 9}": n} if n % 3 else None}
        for n in range(700)
    ]
    records += [{"k0": 0.5, "k1": {"now": "mixed"}, "k7": "x", "late": 1}, {"k7": 7}]
    text = jsonl(*records) if name == "t.jsonl" else json.dumps(records)

    def outcome():
        parsed = read(text, name, metadata_columns=["row"], **options)
        rejected = [(row["line"], row["reason"]) for row in parsed.sink.rejected()]
        return parsed.rows, parsed.table.columns, parsed.table.null_spellings, rejected

    monkeypatch.setattr(sparse_records, "_WINDOW_CELLS", 60_000)
    monkeypatch.setattr(sparse_records, "RUN_BYTES", 30_000)
    assert sparse_records.are_sparse(records)
    in_windows = outcome()
    monkeypatch.setattr(sparse_records, "_MANY_FIELDS", 10_000)
    assert in_windows == outcome()


def test_a_long_array_between_other_arrays():
    rows = [{"id": number, "text": '},{"id": é' * 20, "kids": [{"id": 0}]} for number in range(15_000)]
    text = json.dumps({"before": rows[:3], "data": rows, "after": rows[:900], "total": 15_000})
    parsed = run(text, "t.json", data_field="data", total_count_field="total")
    assert (parsed.rows == rows, parsed.table.page.total_count) == (True, 15_000)


@pytest.mark.parametrize("count", [3, 3000])
def test_a_rejected_row_is_known_by_its_line_and_a_written_one_by_its_record(count):
    text = "\n\n" + jsonl(*[{"a": "1"}] * count, {"a": "x"}, {"a": "2"})
    parsed = run(text, "t.jsonl", types={"a": "integer"}, max_rejected_rows=1, metadata_columns=["row"])
    assert (parsed.sink.rejected()[0]["line"], parsed.values["_row"][-1]) == (count + 3, count + 2)


def test_bad_lines_are_rejected():
    text = jsonl(*[{"a": 1}] * 1500) + '{"a":1,}\n7\n{"a":1,"a":2}\n{"a":3}\n{"a":'
    refusal(text, "t.jsonl", sink=(sink := MemorySink()))
    reasons = {row["line"]: row["reason"] for row in sink.rejected()}
    assert list(reasons) == [1501, 1502, 1503, 1505]
    assert ("comma" in reasons[1501], "'a' is repeated" in reasons[1503]) == (True, True)
    assert run(text, "t.jsonl", max_rejected_rows=4).table.rows_written == 1501


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"a":1},\n{"a":2}', "line 2: it ends too early"),
        ('[{"a":1},\n\n{"a":secret}]', "line 3: expecting value"),
        ('[{"a":1,}]', "a comma follows the last item"),
        ('[{"a":1,"a":2}]', "'a' is repeated"),
        ('[{"a":"\\ud800"}]', "surrogate"),
        ("[{},{}]", "no columns"),
    ],
)
def test_bad_documents(text, cause):
    error = refusal(text, "t.json")
    assert cause in error.detail
    assert "secret" not in error.message


@pytest.mark.parametrize("path", ["results.1.items", "results[1].items"])
def test_data_field(path):
    document = {"results": [{"items": [{"a": 0}]}, {"items": [{"a": 1}, {"a": 2}]}]}
    assert run(json.dumps(document), "t.json", data_field=path).values == {"a": [1, 2]}
    error = refusal('{"error": "quota"}', "t.json", data_field=path)
    assert (error.code, "'error'" in error.detail) == ("no_such_field", True)


def test_an_object_is_one_row_and_suggests_data_field():
    parsed = run('{"data": [{"a": 1}]}', "t.json")
    assert parsed.rows == [{"data": [{"a": 1}]}]
    assert 'data_field = "data"' in parsed.notes


def test_rows_that_are_not_objects():
    assert run("[1, 2]", "t.json").values == {"value": [1, 2]}
    assert run("[1, 2]\n[3]\n", "t.jsonl").values == {"value": [[1, 2], [3]]}


def test_nested_fields_take_declared_types():
    text = jsonl({"a": {"b": 1}, "c": {"any": [1]}, "d": [1]}, {"d": [2, "x"]})
    parsed = run(text, "t.jsonl", types={"a.b": "string", "c": "json", "d": "integer"}, max_rejected_rows=1)
    assert parsed.rows == [{"a": {"b": "1"}, "c": '{"any":[1]}', "d": [1]}]
    assert [row["line"] for row in parsed.sink.rejected()] == [2]


def page(rows, total=5, **facts):
    document = {"data": [{"id": row} for row in rows], "meta": {"total": total, **facts}}
    fields = {"total_count": "total", "session_key": "key", "cursor": "next", "offset": "offset"}
    options = {f"{setting}_field": f"meta.{key}" for setting, key in fields.items()}
    table = run(json.dumps(document), "users.json", data_field="data", **options).table
    return table.dataset, table.page, table.rows_read


def test_pages_that_add_up():
    assert check_pages([page([1, 2, 3], offset=0), page([4, 5], offset=3), page([], offset=5)]) == {}
    assert check_pages([page([1], 1, key="a"), page([1, 2], 2, key="b")]) == {}


def test_missing_pages_say_where_to_go_on():
    error = check_pages([page([1, 2], key="k1", next="c2")])["users"]
    assert "hold 2 rows, and total_count_field says 5" in error.message
    assert "Session key: 'k1'. Next cursor: 'c2'." in error.detail
    assert "c2" not in error.message
    assert "Next offset: 2." in check_pages([page([1, 2], offset=0), page([5], offset=4)])["users"].message


def test_a_page_saved_twice_does_not_make_up_for_a_missing_one():
    pages = [page([1, 2], 4, offset=0), page([1, 2], 4, offset=0)]
    assert check_pages(pages)["users"].code == "pages_missing"
    assert check_pages([page([1, 2], 2)] * 2)["users"].code == "pages_repeated"


LITERALS = [
    *("1", "-0", "-999", "1.0", "1.5", "4010.10", "1e3", "1E-7", "1.5e-12", "1.23E+11", "2.5e+40", "1e999"),
    *("0.30000000000000004", "0.12345678901234567", "0.123456789012345678", "812345678901234.56"),
    *("1.2345678901234567e-05", "1.2345678901234567e+25", "9007199254740993", "12345678901234567890"),
    *("NaN", "Infinity", "-Infinity", "null", "true", '"007"', '"7"', '"1.50"', '"NA"', '"$5"', '"]"', '""'),
]
NESTINGS = ["{}", "[{}]", "[[1, 2], [3, {}]]", '{{"w": {}}}', '[{{"w": [{}]}}]']


@pytest.mark.slow
@pytest.mark.parametrize("usual", ["7", "1.5", "0.1234567890123", "false"])
@pytest.mark.parametrize("seed", range(2))
def test_a_value_gives_the_same_result_early_and_late(usual, seed):
    """Python reads the first thousand lines, and Arrow the rest if it may."""
    dice = random.Random(usual + str(seed))
    options = {"null_values": ["-999"]} if seed else {}
    for literal in LITERALS[seed::2] + dice.sample(LITERALS, 3):
        nesting = dice.choice(NESTINGS)
        common, odd = (f'{{"v": {nesting.format(text)}, "n": 1}}\n' for text in (usual, literal))
        early = run(common + odd + common * 1010, "t.jsonl", **options)
        late = run(common * 1010 + odd + common, "t.jsonl", **options)
        assert early.table.columns == late.table.columns, odd
        assert repr(early.arrow()[:2].to_pylist()) == repr(late.arrow()[1009:1011].to_pylist()), odd


@pytest.mark.parametrize("gap", [0, 1500])
def test_keys_that_differ_only_in_case_are_one_column(gap):
    first, second = {"shopCode": "N1", "geo": {"Lat": 1}}, {"ShopCode": "S2", "GEO": {"lat": 2}}
    rows = run(jsonl(*[first] * (1 + gap), second), "t.jsonl").rows
    assert rows[-2:] == [{"shopcode": "N1", "geo": {"lat": 1}}, {"shopcode": "S2", "geo": {"lat": 2}}]


@pytest.mark.parametrize("gap", [0, 1500])
def test_such_keys_stay_apart_if_they_ever_meet(gap):
    rows = run(jsonl({"t": 1}, {"T": "x"}, *[{"t": 2}] * gap, {"t": 3, "T": "y"}), "t.jsonl").rows
    assert [list(row.values()) for row in (*rows[:2], rows[-1])] == [[1, None], [None, "x"], [3, "y"]]
