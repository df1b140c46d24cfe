"""Saved API pages: did the batch bring every row that the API promised?"""

from collections import defaultdict
from collections.abc import Iterable

from extractor.tables.failures import ParseError
from extractor.tables.results import PageFacts

_PageWithRows = tuple[PageFacts, int]


def check_pages(pages: Iterable[tuple[str, PageFacts, int]]) -> dict[str, ParseError]:
    """An error for each dataset whose pages do not add up.

    It takes the dataset, the facts and the number of rows of each page, in the order of their paths.
    """
    queries: dict[tuple[str, str | None], list[_PageWithRows]] = defaultdict(list)
    for dataset, facts, rows in pages:
        if facts.total_count is not None:
            queries[dataset, facts.session_key].append((facts, rows))
    errors = ((dataset, _check_query(dataset, query)) for (dataset, _), query in queries.items())
    return {dataset: error for dataset, error in errors if error}


def _check_query(dataset: str, pages: list[_PageWithRows]) -> ParseError | None:
    rows = sum(count for _, count in pages)
    total = max(facts.total_count or 0 for facts, _ in pages)
    gap = _first_gap(pages)
    if rows == total and (gap is None or gap >= total):
        return None
    found = f"The {len(pages)} page(s) of {dataset} hold {rows:,} rows, and total_count_field says {total:,}."
    if rows > total:
        return ParseError(
            "pages_repeated",
            f"{found} Remove the pages saved twice, or set session_key_field if they are of several queries.",
        )
    last = pages[-1][0]
    hints = {"Session key": last.session_key, "Next cursor": last.next_cursor if gap is None else None}
    known = {label: value for label, value in hints.items() if value}
    resume = "".join(f" {label}: {{}}." for label in known)
    if gap is not None or not last.next_cursor:
        resume += f" Next offset: {rows if gap is None else gap}."
    return ParseError(
        "pages_missing", f"{found} Add the missing pages to the folder.{resume}", *known.values()
    )


def _first_gap(pages: list[_PageWithRows]) -> int | None:
    """The first offset that no page covers, if the pages state theirs."""
    spans = sorted((facts.offset, count) for facts, count in pages if facts.offset is not None)
    if not spans:
        return None
    covered = 1 if spans[0][0] == 1 else 0  # Some APIs count from 1.
    for offset, count in spans:
        if offset > covered:
            break
        covered = max(covered, offset + count)
    return covered
