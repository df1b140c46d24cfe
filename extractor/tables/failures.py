"""Why a file cannot be parsed, told twice: with its cell values for reports, and without them for logs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from extractor.base.errors import DataError, ExtractorError
from extractor.tables.bad_cells import BadCells

_LONGEST_QUOTE = 80
_MOST_PROBLEMS = 10


class ParseError(DataError):
    """`message` and `str()` never hold a cell value. `detail` may: it is for reports and terminals.

    `template` has a `{}` for each of `values`. `position` says where the trouble starts, such as `line 3`.
    """

    def __init__(self, code: str, template: str, *values: object, position: str = "") -> None:
        super().__init__(code, _fill(template, ["(see the report)"] * len(values)))
        self.detail = _fill(template, [quoted(value) for value in values])
        self.position = position
        self.bad_cells = BadCells()

    def within(self, place: str) -> "ParseError":
        """Start the message with the tab or the member that it is about."""
        self.message, self.detail = f"{place}: {self.message}", f"{place}: {self.detail}"
        return self

    def because(self, reason: str, advice: str = "") -> "ParseError":
        """End the sentence with a reason that may quote cells, and so goes into `detail` alone."""
        self.message += f". {advice}".rstrip()
        self.detail += f": {reason}. {advice}".rstrip()
        return self


def together(problems: Sequence[ParseError]) -> ParseError:
    """One failure that tells of all these problems. It has the code of the first."""
    if len(problems) == 1:
        return problems[0]
    shown, more = problems[:_MOST_PROBLEMS], len(problems) - _MOST_PROBLEMS
    end = f" There are {more:,} more problems." if more > 0 else ""
    failure = ParseError(shown[0].code, " ".join(each.message for each in shown) + end)
    failure.detail = " ".join(each.detail for each in shown) + end
    failure.position = next((each.position for each in shown if each.position), "")
    failure.bad_cells = BadCells.joined(each.bad_cells for each in problems)
    return failure


@contextmanager
def damaged_as(format: str) -> Iterator[None]:
    """Decoders raise errors of every kind on bad bytes. A failure of the stream itself is not the file's."""
    try:
        yield
    except (ExtractorError, MemoryError, ConnectionError, TimeoutError):
        raise
    except Exception as error:
        failure = ParseError(f"bad_{format.lower()}", f"The file is not whole, valid {format}")
        raise failure.because(quoted(error), "Upload it again, or set the right `reader`.") from None


def detail_of(error: DataError) -> str:
    """The fullest form of any data error."""
    return error.detail if isinstance(error, ParseError) else error.message


class OptionValue(str):
    """A cell that a message advises as an option's value. It is quoted in TOML, to be pasted into a rule."""


def quoted(value: object) -> str:
    text = str(value)
    shown = text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…"
    return f'"{"".join(map(_in_toml, shown))}"' if isinstance(value, OptionValue) else repr(shown)


def _in_toml(character: str) -> str:
    if character in '"\\':
        return f"\\{character}"
    if character.isprintable():
        return character
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def _fill(template: str, values: list[str]) -> str:
    # Not str.format: templates hold TOML examples with braces.
    first, *rest = template.split("{}", len(values))
    return first + "".join(value + text for value, text in zip(values, rest, strict=True))
