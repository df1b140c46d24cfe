"""A mistake in extractor.toml is told with its line and with what to write instead."""

import pytest

from extractor import ExtractorError, Pipeline

BASICS = 'parent_folder = "p"\narchival_bucket = "archive"\npipeline_bucket = "pipeline"\n'
FIRST_RULE = '[[dataset]]\npattern = "a*"\nnull_values = [\n  "-",\n]\n'


@pytest.fixture
def error_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text, **keywords):
        (tmp_path / "extractor.toml").write_text(BASICS + text)
        with pytest.raises(ExtractorError) as raised:
            Pipeline(**keywords)
        return raised.value.message

    return load


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ('SETTLE_SECONDS = "soon"', 4, "SETTLE_SECONDS: give a number."),
        ("settle_seconds = -1", 4, "SETTLE_SECONDS: give 0 or more."),
        ("sandbox_mailbox = true", 4, "SANDBOX_MAILBOX: give a path in quotes."),
        ('config_object = "rules.toml"', 4, "CONFIG_OBJECT: give an object's address, like gs://"),
        (f"{FIRST_RULE}widths = []", 9, "DATASET #1 widths: give a list that is not empty."),
        ("\nsetle_seconds = 1", 5, "there is no setting setle_seconds. Did you mean settle_seconds?"),
        ('timezone = "Berlin"', 4, "TIMEZONE: give the name of a time zone, like Europe/Berlin."),
        ('modified_range = "today"\nmodified_end = "2026-01-01"', 4, "set MODIFIED_RANGE, or"),
        (f"{FIRST_RULE}[[dataset]]\n\nsheet = {{}}", 11, "DATASET #2 sheet: give a whole number, or text in"),
        (f"{FIRST_RULE}select = [[]]", 9, "DATASET #1 select #1: give text in quotes."),
        (f"{FIRST_RULE}skip_lines = -1\n", 9, "DATASET #1 skip_lines: give 0 or more."),
        (f'{FIRST_RULE}delimeter = ";"', 9, "DATASET #1: there is no option delimeter; try delimiter."),
        (f'{FIRST_RULE}mode = "merge"', 9, 'DATASET #1: mode = "merge" needs a primary_key'),
        (f'{FIRST_RULE}mode = "full"', 9, "DATASET #1 mode: give 'append', 'snapshot' or 'merge'."),
        (f'{FIRST_RULE}quote = "ab"', 9, "DATASET #1 quote: give one ASCII character."),
        (
            f'{FIRST_RULE}[dataset.types]\na = "date"\nb = "text"',
            11,
            "DATASET #1 types b type: give 'string',",
        ),
        ('[[file]]\nwidths = [\n 1,\n "x",\n]\n', 5, "FILE_RULES #1 widths #2: give a whole number."),
        ('[[watch]]\nfolder = "x"', 4, "WATCH #1 process: give a value"),
        ('[dataset]\npattern = "x"', 4, "write [[dataset]], with double brackets."),
    ],
)
def test_a_mistake_names_its_line_and_the_fix(error_for, text, line, advice):
    assert error_for(text).startswith(f"extractor.toml, line {line}: {advice}")


def test_the_rules_of_an_environment_come_first_and_keep_their_lines(error_for):
    text = '[[dataset]]\nheader = "maybe"\n[[env.prod.dataset]]\nrows_per_file = 0\n'

    assert error_for(text, extractor_env="prod") == (
        "extractor.toml, line 7: DATASET #1 rows_per_file: give 1 or more. "
        "extractor.toml, line 5: DATASET #2 header: give true or false."
    )


def test_the_file_is_not_blamed_for_a_value_that_overrides_it(error_for, monkeypatch):
    monkeypatch.setenv("SETTLE_SECONDS", "soon")

    assert error_for("settle_seconds = 5") == "SETTLE_SECONDS: give a number."


def test_a_misspelt_keyword_is_refused(error_for):
    assert "Did you mean ready_file?" in error_for("", redy_file="done")
