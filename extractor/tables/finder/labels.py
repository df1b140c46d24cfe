"""The words by which a row calls itself a total, or another summary of the rows around it."""

import re

from extractor.tables.text_rows import TextRow

STEMS = ("tota", "sum", "gesamt", "ergebnis", "razem", "celkem", "toplam", "итог", "всего", "計", "计", "계")
"""A quick search for these, in any letter case, finds every cell that holds a word for a total."""

_LONGEST_LABEL = 100
_EAST_ASIAN_TOTAL = "[合小总總][計计]|합계|소계"
_TOTAL = (
    r"(?:\b(?:(?:sub|grand)?tota(?:ls?|le|les|li|lt|al|is|ux)|(?:zwischen|end)?summe|sum|summa|suma|insgesamt"
    r"|gesamt(?:summe|betrag|ergebnis|kosten|preis)?|ergebnis|razem|celkem|toplam|итого?|всего)\b"
    rf"|{_EAST_ASIAN_TOTAL}|(?-i:[a-z]Total\b))"
)
_AVERAGE = "average|avg|mean|median"
_STATISTIC = f"{_AVERAGE}|min|max|minimum|maximum|count"
_AT_AN_END = "opening|beginning|starting|initial|previous|closing|ending|final"
_WHEN = r" (?:at|on|as|brought|carried) .+"
_GERMAN_BALANCE = r"(?:anfangs|end)?saldo|kontostand"


class Label:
    """A pattern for one kind of label. Prose is never one, so long cells are not tried."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern, re.IGNORECASE | re.DOTALL)

    def matches(self, cell: str) -> bool:
        return len(cell) <= _LONGEST_LABEL and bool(self._pattern.fullmatch(cell))

    def occurs_in(self, cell: str) -> bool:
        return len(cell) <= _LONGEST_LABEL and bool(self._pattern.search(cell))


TOTAL_WORD = Label(_TOTAL)
"""A word for a total. Within a longer text it may be part of a name, as in `Total Wine`."""
BARE_TOTAL = Label(rf"\W*(?:grand )?{_TOTAL}\W*")
"""The word, and nothing else."""
TOTAL_WITH_COLON = Label(rf"\W*(?:grand )?{_TOTAL} ?:.*")
"""As in `Total:` and `Total: Account`."""
NAMED_TOTAL = Label(rf"{_TOTAL} ?: \D+")
"""As in `Total: Account`, and not in a memo such as `Total: 3 boxes`."""
NEVER_A_NAME = Label(
    r".*\b(?:(?:sub|sous|grand|zwischen)[- ]?(?:totals?|summe)|total g[eé]n[eé]ral|gesamtergebnis)\b.*"
    rf"|\W*{_TOTAL} ?:.*|.*{_TOTAL} ?:|totals? for .+|{_EAST_ASIAN_TOTAL}"
)
"""No firm or product is called `Subtotal`, `Grand total`, `Total for East` or `East total:`."""
TOTAL_OF_ACCOUNTS = Label(
    r"totals? (?:\w+ ){0,3}(?:income|revenues?|sales|expenses?|expenditure|costs?|assets|liabilities|equity"
    r"|debits?|credits?|deposits|withdrawals|payments|receipts|charges|amount|due|paid|spent)|totals? - .+"
)
"""How accounts label a total: `Total Expenses` or `Total - North`. A row that lacks no cell may be data."""
RESULT = Label(
    r"(?:net|gross|operating) .*(?:profit|loss|income|margin|earnings|sales|revenue|assets|cash|pay|result).*"
    r"|(?:gross|operating) (?:profit|loss|income|margin)\b.*|(?:profit|loss|income)\b.* (?:before|after) .*"
    r"|ebit(?:da)?|net"
)
"""A line that accounts work out from other lines."""
ALL = Label(r"\(?(?:all|overall|alle|tous|toutes|todos)\b[\w ]{0,30}\)?")
"""As in `All regions`, and the `(All)` of a pivot table."""
STARS = Label(r"\*+(?: .*)?")
"""SAP marks a subtotal with stars."""
AVERAGE = Label(rf"(?:{_AVERAGE})\W*")
AVERAGE_OF = Label(rf"(?:{_AVERAGE})\b.*")
"""As in `Average size`."""
GROUP_STATISTIC = Label(r"(?-i:.+ (?:Average|Count))")
"""A spreadsheet's Subtotal command writes `East Average`."""
_BALANCE = rf"(?:{_AT_AN_END}) (?:balance(?:{_WHEN})?|amount{_WHEN})|balance{_WHEN}|{_GERMAN_BALANCE}"
BALANCE = Label(rf"(?:{_BALANCE})\W*")
"""What an account holds at some moment, as in `Opening balance` and `Balance at start of period`."""
SUMMARY = Label(rf"(?:{_STATISTIC}|balance|{_BALANCE})\W*")
"""A figure that describes the rows and is not their sum. `Max` may also be a person."""
ROW_COUNT = Label(r"(?:[\w.]+ ){0,2}(?:rows|records|lines|entries|(?:row|record|line) count)(?: \w+)?:")
"""An export's count of its own rows, as in `Rows exported:` and `Number of records:`."""
ABOUT_THE_FILE = Label(
    r"\b(?:pages?|seite|rows?|records?|lines|entries|results|count|trailer|footer|eof|end of|version"
    r"|copyright|generated|exported|printed)\b"
)
"""A word which shows that the number beside it is no amount, as in `Page,2` and `TRAILER,120`."""
EXCERPT = Label(r"showing (?:only )?(?:the )?(?:top|first) \d.*")
"""A note that the table has only some of the rows, as in `Showing top 500 results`."""
FIRST_NAME = Label("max|min")
"""The statistics that are also people's names."""


def is_plain_total(label: str) -> bool:
    """Whether the label says that its row is a total, and could not be the name of a shop or a person."""
    return NEVER_A_NAME.matches(label) or TOTAL_OF_ACCOUNTS.matches(label)


def may_be_a_name(label: str) -> bool:
    """Whether a shop or a person could bear this label, as with `Suma`, `Total Wine` and `Max`."""
    if TOTAL_WORD.occurs_in(label):
        return not is_plain_total(label)
    return FIRST_NAME.matches(label)


def total_column(row: TextRow) -> int | None:
    """The column of the row's first cell that holds a word for a total."""
    return next((column for column in row.filled if TOTAL_WORD.occurs_in(row.cells[column])), None)


def has_total_word(row: TextRow) -> bool:
    return total_column(row) is not None
