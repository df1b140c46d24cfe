"""How a note on a column that stays text begins, for the code that writes one and the code that finds one."""

from extractor.tables.failures import quoted

_BECAUSE_OF = " because of "


def stays_text(column: str) -> str:
    """The first words of every such note."""
    return f"{column} stays text"


def because_of(column: str, value: str) -> str:
    """The start of a note that names the value in the way."""
    return stays_text(column) + _BECAUSE_OF + quoted(value)


def gist_of(note: str) -> str:
    """A note up to the value in the way, which differs from file to file."""
    return note.partition(_BECAUSE_OF)[0]
