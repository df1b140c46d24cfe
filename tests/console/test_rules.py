"""Tried options, and the rules that they become."""

from decimal import Decimal
from pathlib import Path

import pytest

from extractor.base.errors import ExtractorError
from extractor.interface.review import options, rule_drafts
from extractor.interface.review.trials import Selector, pattern_of_kind
from tests.console.bench import amounts, workbook, zipped

RULES = Path("extractor.toml")
TOWNS = "town;n\nKöln;1\n".encode("cp1252")


def test_a_trial_changes_nothing_and_saving_keeps_comments_and_line_endings(bench):
    text = b'# Ours\r\n[[dataset]]\r\npattern = "towns*"  # by name\r\n\r\n# The end\r\n'
    RULES.write_bytes(text)
    bench.send({"towns [1].csv": TOWNS})
    writes = len(bench.box.storage.history)

    draft = bench.draft("towns [1].csv", encoding="cp1252", unique="town")
    tried, preview = bench.inspect("towns [1].csv", draft=draft), draft.pipeline.preview()

    assert tried.sheets[0].page().rows[1].text == "Köln, 1"
    assert [(each.rows_before, each.rows_after) for each in preview.tables] == [(0, 1)]
    assert (RULES.read_bytes(), len(bench.box.storage.history)) == (text, writes)
    bench.save(draft)
    saved = RULES.read_bytes()
    assert set(text.splitlines()) <= set(saved.splitlines())
    assert saved.count(b"\n") == saved.count(b"\r\n") and saved.count(b"[[dataset]]") == 1
    assert bench.workspace.pipeline.status().ok


def test_a_rule_for_one_file_goes_before_a_wider_one_and_is_then_edited_in_place(bench):
    RULES.write_text('[[file]]\npattern = "*"\nencoding = "utf-8"\n')
    bench.send({"towns 2026-03-01.csv": "town;n\nGrün;2\n", "towns 2026-03-02.csv": TOWNS})

    bench.save(bench.draft("towns 2026-03-02.csv", encoding="cp850"))
    bench.save(bench.draft("towns 2026-03-02.csv", encoding="cp1252"))

    assert bench.rows("SELECT town FROM towns ORDER BY 1") == [("Grün",), ("Köln",)]
    assert RULES.read_text().count("[[file]]") == 2


@pytest.mark.parametrize("prefix", ["", "env.test."])
def test_rules_of_both_kinds_stay_in_their_order_and_below_their_comments(bench, monkeypatch, prefix):
    blocks = [
        'exclude_files = ["*.bak"]\n\n',
        f'# Old\n[[{prefix}file]]\npattern = "x*"\nencoding = "latin-1"\n\n',
        f'# Towns\n[[{prefix}dataset]]\npattern = "towns*"\n[{prefix}dataset.rename]\nn = "people"\n\n',
        f'# The rest\n# of them\n[[{prefix}file]]  # last\nencoding = "utf-8"\n',
    ]
    RULES.write_text("".join(blocks))
    if prefix:
        monkeypatch.setenv("EXTRACTOR_ENV", "test")
    bench.send({"towns.csv": TOWNS})

    own = f'[[{prefix}file]]\npattern = "towns.csv"\nfolder = "shop"\nencoding = "cp1252"\n\n'
    assert bench.draft("towns.csv", encoding="cp1252").after == "".join([*blocks[:3], own, blocks[3]])
    excluding = rule_drafts.draft_exclusion(bench.workspace, bench.workspace.catalog(), "*.pdf")
    assert excluding.after == "".join(blocks).replace('"*.bak"', '"*.bak", "*.pdf"')


@pytest.mark.slow
def test_an_option_for_one_dataset_is_not_put_into_a_rule_for_all(bench):
    RULES.write_text("[[dataset]]\nhistory = true\n")
    rows = [["item", "n"], ["a", 1]]
    bench.send({"a.csv": amounts(2), "b.csv": amounts(2), "book.xlsx": workbook(Stock=rows, Sites=rows)})

    bench.save(bench.draft("a.csv", mode="snapshot"))
    bench.save(bench.draft("book.xlsx", tab="Stock", mode="snapshot"))

    modes = {"a": "snapshot", "b": "append", "book_stock": "snapshot", "book_sites": "append"}
    histories = {f"{name}_history": "history" for name in modes}
    assert {each.dataset: each.mode for each in bench.workspace.pipeline.tables()} == modes | histories


@pytest.mark.slow
def test_an_option_for_one_tab_leaves_the_others_as_they_are(bench):
    rows = [["item", "n"], ["a", 1], ["b", 2], ["c", 7]]
    bench.send({"book.xlsx": workbook(Stock=rows, Sites=rows, Notes=rows)})

    bench.save(bench.draft("book.xlsx", tab="Stock", drop_rows="b, 2"))
    assert {each.dataset: each.rows for each in bench.workspace.pipeline.tables()} == {
        "book_stock": 2,
        "book_sites": 3,
        "book_notes": 3,
    }
    bench.save(bench.draft("book.xlsx", tab="Notes", sheet='["Stock", "Sites"]'))
    bench.save(bench.draft("book.xlsx", tab="Sites", types='{ n = "decimal" }'))
    assert {each.dataset: each.rows for each in bench.workspace.pipeline.tables()} == {
        "book_stock": 2,
        "book_sites": 3,
    }
    assert [type(bench.rows(f"SELECT n FROM book_{tab}")[0][0]) for tab in ("stock", "sites")] == [
        int,
        Decimal,
    ]


def test_a_tab_can_be_left_out_once_another_has_a_dataset_rule(bench):
    rows = [["item", "n"], ["a", 1]]
    bench.send({"book.xlsx": workbook(Stock=rows, Notes=rows)})

    bench.save(bench.draft("book.xlsx", tab="Stock", name="stock"))
    bench.save(bench.draft("book.xlsx", tab="Notes", sheet='["Stock"]'))

    assert [each.dataset for each in bench.workspace.pipeline.tables()] == ["stock"]


def test_a_new_settings_file_starts_with_the_rules_in_force(bench):
    RULES.write_text('[[dataset]]\npattern = "a*"\nname = "named"\ntypes = { id = "string" }\n')
    bench.send({"a.csv": amounts(1), "towns.csv": TOWNS})
    RULES.unlink()

    bench.save(bench.draft("towns.csv", encoding="cp1252"))

    assert bench.rows("SELECT id, town FROM named, towns") == [("0", "Köln")]


def test_an_edit_by_hand_is_never_overwritten(bench):
    bench.send({"towns.csv": TOWNS})
    draft = bench.draft("towns.csv", encoding="cp1252")
    RULES.write_text("# Mine\n")

    with pytest.raises(ExtractorError, match="changed meanwhile"):
        bench.save(draft)
    assert RULES.read_text() == "# Mine\n"


def test_a_kind_of_file_can_be_left_alone(bench):
    RULES.write_text('exclude_files = ["*.tmp"]  # Ours\n')
    bench.send({"a.csv": amounts(1), "scan.PDF": "%PDF"})
    assert not bench.workspace.pipeline.status().ok

    pattern = pattern_of_kind("scan.PDF", bench.workspace.catalog())
    bench.save(rule_drafts.draft_exclusion(bench.workspace, bench.workspace.catalog(), pattern))

    assert RULES.read_text() == 'exclude_files = ["*.tmp", "*.pdf"]  # Ours\n'
    assert bench.workspace.pipeline.status().ok


def test_a_file_that_is_left_alone_takes_no_files_with_it_that_give_tables(bench):
    bench.send({"a 2026-03-01.zip": zipped({"a.csv": amounts(1)}), "scans.zip": zipped({"1.pdf": "%PDF"})})

    pattern = pattern_of_kind("scans.zip", bench.workspace.catalog())
    bench.save(rule_drafts.draft_exclusion(bench.workspace, bench.workspace.catalog(), pattern))
    bench.send({"a 2026-03-02.zip": zipped({"a.csv": amounts(1, start=1)})})

    assert bench.rows("SELECT id FROM a ORDER BY 1") == [(0,), (1,)]
    assert bench.workspace.pipeline.status().ok


@pytest.mark.parametrize(
    ("path", "selector"),
    [
        ("sub/Sales 2026-03-01.csv", Selector("sales *.csv")),
        ("2026-03-01.csv.gz", Selector("*.csv.gz", "shop")),
        ("what?{x}.csv", Selector("what[?][{]x}.csv")),
    ],
)
def test_a_series_is_a_name_with_any_date(path, selector):
    assert Selector.of_series("shop", path) == selector


def test_options_are_typed_plainly_or_in_toml():
    typed = {
        "skip_lines": "2",
        "header": "false",
        "delimiter": '"\\t"',
        "null_values": "TBD, ?",
        "drop_rows": "a, 1",
    }

    assert options.parse_options(typed) == {
        "skip_lines": 2,
        "header": False,
        "delimiter": "\t",
        "null_values": ["TBD", "?"],
        "drop_rows": ["a, 1"],
    }


@pytest.mark.parametrize(
    "typed", [{"encoding": "nope"}, {"reader": "os:getcwd"}, {"gpg_passphrase_env": "HOME"}]
)
def test_wrong_options_and_those_that_would_run_code_or_read_secrets_are_refused(typed):
    with pytest.raises(ExtractorError, match=next(iter(typed))):
        options.parse_options(typed)


def test_suggestions_are_the_valid_settings_in_a_message():
    message = 'Set date_format = "%d/%m/%Y" or "%m/%d/%Y", skip_lines = 3, or colour = "red". See `locale`.'

    assert [(each.option, each.value) for each in options.suggested_in(message)] == [
        ("date_format", '"%d/%m/%Y"'),
        ("date_format", '"%m/%d/%Y"'),
        ("skip_lines", "3"),
    ]
    assert options.named_in([message]) == ["date_format", "skip_lines", "locale"]
