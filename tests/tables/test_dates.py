"""Dates with short years, in other languages, and in several formats."""

from datetime import date, datetime

import pytest
from pydantic import ValidationError

from extractor.config.rules import DatasetRule
from extractor.tables import locales
from tests.tables.files import column, refusal, run

OF_2026 = {"metadata": {"modified_time": "2026-03-01T10:00:00+00:00"}}


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["1/15/26", "2/1/26"], date(2026, 1, 15)),
        (["8/20/17", "10/13/17", "1/31/18"], date(2017, 8, 20)),
        (["15/01/26", "16/01/26"], date(2026, 1, 15)),
        (["15.01.26"], date(2026, 1, 15)),
        (["26/01/15", "26/01/16"], date(2026, 1, 15)),
        (["23-Jan-15", "14-Feb-15"], date(2015, 1, 23)),
        (["1/15/26 9:30", "1/16/26"], datetime(2026, 1, 15, 9, 30)),  # noqa: DTZ001
        (["01.02.2025", "02.02.2025"], date(2025, 2, 1)),
        (["01.02.2025", "01.15.2025"], date(2025, 1, 2)),
    ],
)
@pytest.mark.parametrize("types", [{}, {"v": "datetime"}])
def test_a_date_that_can_be_read_in_one_way_needs_no_rule(cells, first, types):
    value = column(*cells, source=OF_2026, types=types).values["v"][0]
    assert value.timetuple() == first.timetuple()


@pytest.mark.parametrize(
    "cells",
    [
        ["1/15/85", "3/20/12"],
        ["1/15/45"],
        ["1/2/26", "3/4/26"],
        ["26/01/25", "25/02/26"],
        ["17/01/15", "17/01/16"],
    ],
)
def test_a_short_year_that_is_far_or_in_doubt_stays_text_and_names_the_option(cells):
    parsed = column(*cells, source=OF_2026)
    assert parsed.values["v"] == cells
    assert "v stays text" in parsed.notes
    assert "date_format" in parsed.notes
    assert any(repr(cell) in parsed.notes for cell in cells)


def test_versions_are_no_dates():
    assert column("3.13.12", "3.14.20", source=OF_2026).types["v"] == "STRING"


def test_the_stamp_in_a_name_goes_before_the_modified_time():
    text = "n,v\na,1/15/95\n"
    assert run(text, "sales 1995-01.csv", source=OF_2026).values["v"] == [date(1995, 1, 15)]
    assert run(text, "sales.csv", source=OF_2026).values["v"] == ["1/15/95"]


def test_another_column_can_show_that_dotted_dates_have_the_month_first():
    assert run("a,v\n01.15.2025,01.02.2025\n").values["v"] == [date(2025, 1, 2)]


@pytest.mark.parametrize(
    ("locale", "cells"),
    [
        ("fr_FR", ["3 févr. 2026", "3 FÉVRIER 2026", "3 Feb 2026"]),
        ("de_DE", ["3. Februar 2026", "3. Feb. 2026"]),
        ("es", ["3 de febrero de 2026"]),
        ("ja_JP", ["2026年2月3日"]),
        ("ja_JP", ["26/02/03"]),
        ("en_GB", ["3/2/26"]),
        ("en_US", ["2/3/2026"]),
    ],
)
def test_a_locale_gives_the_order_and_the_months(locale, cells):
    assert set(column(*cells, locale=locale, source=OF_2026).values["v"]) == {date(2026, 2, 3)}


def test_a_foreign_month_names_the_option():
    assert "v stays text because of '14 janv. 2026'. If it is a real date, set `locale`" in (
        column("14 janv. 2026").notes
    )


def test_an_unknown_locale_is_refused():
    with pytest.raises(ValidationError, match="such as en_US"):
        DatasetRule(locale="german")


@pytest.mark.parametrize("types", [{}, {"v": "date"}])
def test_a_list_of_formats_serves_different_columns_and_one_that_mixes_them(types):
    formats = ["%d/%m/%Y", "%Y%m%d"]
    parsed = run(
        "a,b,v\n03/02/2026,20260203,03/02/2026\n04/02/2026,20260204,20260204\n",
        date_format=formats,
        types=types,
    )
    assert list(parsed.values.values()) == [[date(2026, 2, 3), date(2026, 2, 4)]] * 3


def test_a_list_of_formats_does_not_guess_between_them():
    formats = ["%d/%m/%Y", "%m/%d/%Y"]
    assert column("25/12/2026", "12/25/2026", date_format=formats).values["v"] == [date(2026, 12, 25)] * 2
    assert column("25/12/2026", "12/25/2026", "03/04/2026", date_format=formats).types["v"] == "STRING"


def test_a_declared_date_that_does_not_fit_names_the_options():
    detail = refusal("n,v\na,14 janv. 2026\n", types={"v": "date"}).detail
    assert "v is declared DATE, but holds '14 janv. 2026' (see `locale` and `date_format`)" in detail


def test_the_english_months_are_babels():
    assert locales.month_numbers("en_US") | locales.month_numbers("en_GB") == locales.ENGLISH_MONTHS


@pytest.mark.parametrize("cell", ["15. März 2026", "janv. 15, 2026", "2026年1月15日"])
def test_a_foreign_date_is_named_with_its_column_and_the_option(cell):
    assert f"v stays text because of '{cell}'. If it is a real date, set `locale`" in column(cell).notes
