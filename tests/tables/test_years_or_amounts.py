"""A first row such as `Rent,2000` or `Region,2024` is data or the header, as the file shows."""

import pytest

from tests.tables.files import refusal, run, sheet_of


def as_csv_and_as_sheet(text):
    return [run(text), run(sheet_of(text), "t.xlsx")]


@pytest.mark.parametrize(
    "text",
    [
        "Rent,2000\nFood,350.25\nFuel,80\n",
        "Rent,2000\nFood,350\n",
        "Rent,2000\nFood,350.25\nFuel,80\nGas,45.10\nTea,3.5\nBus,12.50\n",
        "Rent,2000\nFood,350.25\nFuel,80.10\nGas,45.10\nTea,3.5\n",
        "Miete;1950\nStrom;120,50\n",
        "Rent,2000,1950\nFood,350,410\n",
        "Rent,1975,monthly\nTea,3,daily\nGym,30,monthly\n",
        "Ann,1985\nBo,1990\nCy,2001\n",
    ],
)
def test_an_amount_gives_numbered_columns(text):
    for parsed in as_csv_and_as_sheet(text):
        assert (next(iter(parsed.types)), len(parsed.rows)) == ("column_1", text.count("\n"))


@pytest.mark.parametrize(
    "text",
    [
        "Region,2024\nNorth,10\n",
        "Region,2024\nNorth,1200\nSouth,350\n",
        "Country,2000\nChile,350\nPeru,1200\n",
        "Customer name,202401\nAnn,10\nBo,12\n",
        "shop,1,2,3\nOslo,5,6,7\n",
        "Kanton,2024\nZH,10\nBE,12\nLU,7\nUR,1\n",
    ],
)
def test_a_year_or_a_count_beside_a_name_is_the_header(text):
    for parsed in as_csv_and_as_sheet(text):
        assert len(parsed.rows) == text.count("\n") - 1


@pytest.mark.parametrize(
    "text",
    [
        "Rent,1975\nFood,350.25\nFuel,80\nGas,45.10\nTea,3.5\n",
        "Rent,2000\nTea,3\nBus,12\nGas,45\nFun,50\n",
        "Kanton,2024\nZH,1200\nBE,350\n",
    ],
)
def test_where_the_rows_do_not_tell_the_message_says_why(text):
    assert "may be a year that names its column, or an amount" in refusal(text).message
    assert [len(run(text, header=header).rows) for header in (False, True)] == [
        text.count("\n"),
        text.count("\n") - 1,
    ]
    sheet = run(sheet_of(text), "t.xlsx")
    assert (len(sheet.rows), "a year or an amount" in sheet.notes) == (text.count("\n"), True)
