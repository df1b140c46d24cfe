"""Deliveries over time: a table's rows for each file, and the days on which a feed has sent nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta, tzinfo

from extractor.interface.review.files import KnownFile, all_files
from extractor.store.catalog import Catalog, FileState
from extractor.store.readings import ParsedTable
from extractor.tables.datasets.series import days_of, undated

DAYS_SHOWN = 35
_FRIDAY = 5
_HABIT_WEEKS = 8
"""How many weeks before and after a day show whether a feed usually sends on that weekday."""
_MIN_DELIVERIES = 3


@dataclass(frozen=True)
class Delivery:
    """What one file gives to one dataset."""

    known: KnownFile
    dataset: str
    day: date
    """The date in its name or its folder's, or else the day on which it was last changed."""
    rows: int
    state: FileState


@dataclass(frozen=True)
class FeedDay:
    day: date
    deliveries: list[Delivery]
    is_missing: bool

    @property
    def state(self) -> str:
        """`held`, `counted`, `ignored`, `missing` or `quiet`."""
        states = {each.state for each in self.deliveries}
        for state in ("held", "counted", "ignored"):
            if state in states:
                return state
        return "missing" if self.is_missing else "quiet"


@dataclass(frozen=True)
class Feed:
    """A dataset's deliveries to one folder, or to folders whose names differ only by a date."""

    dataset: str
    folders: str
    days: list[FeedDay]

    @property
    def missing(self) -> list[date]:
        return [each.day for each in self.days if each.state == "missing"]


@dataclass(frozen=True)
class Calendar:
    days: list[date]
    feeds: list[Feed]
    """The feeds, those with missing days first."""
    has_earlier: bool
    has_later: bool


def deliveries(catalog: Catalog, zone: tzinfo) -> list[Delivery]:
    """Return the deliveries to all datasets, oldest first. Exact copies are left out."""
    found = [each for known in all_files(catalog) for each in _deliveries_of(known, zone)]
    return sorted(found, key=lambda each: (each.day, each.known.file.modified_time))


def _deliveries_of(known: KnownFile, zone: tzinfo) -> Iterator[Delivery]:
    for dataset in known.datasets:
        tables = [table for table in known.entry.reading.tables if table.dataset == dataset]
        state = known.entry.state_in(dataset)
        if state and state != "copy":
            day = _stamped_day(tables[0]) or known.file.modified_time.astimezone(zone).date()
            yield Delivery(known, dataset, day, sum(table.rows for table in tables), state)


def _stamped_day(table: ParsedTable) -> date | None:
    """Return the first day of a table's date stamp, or None if it has none or one that reads two ways."""
    spellings = table.stamp.spellings if table.stamp else set()
    period = days_of(spellings.pop()) if len(spellings) == 1 else None
    return period[0] if period else None


def calendar(delivered: Sequence[Delivery], today: date, end: date | None = None) -> Calendar:
    """Five weeks up to `end`. By default that is today or, if all feeds are older, their last day."""
    all_days = [each.day for each in delivered] or [today]
    latest = max(all_days)
    if latest > today - timedelta(DAYS_SHOWN):
        latest = today
    days = [(end or latest) - timedelta(back) for back in reversed(range(DAYS_SHOWN))]
    by_feed: dict[tuple[str, str], dict[date, list[Delivery]]] = defaultdict(lambda: defaultdict(list))
    labels = {folder: undated(folder) for folder in {each.known.folder for each in delivered}}
    for each in delivered:
        by_feed[each.dataset, labels[each.known.folder]][each.day].append(each)
    feeds = [
        Feed(dataset, _folders_of(by_day), _feed_days(by_day, days, today))
        for (dataset, _), by_day in sorted(by_feed.items())
    ]
    feeds = [feed for feed in feeds if any(each.state != "quiet" for each in feed.days)]
    return Calendar(
        days,
        sorted(feeds, key=lambda feed: not feed.missing),
        has_earlier=min(all_days) < days[0],
        has_later=max(latest, *all_days) > days[-1],
    )


def _folders_of(by_day: dict[date, list[Delivery]]) -> str:
    names = list(dict.fromkeys(each.known.folder for some in by_day.values() for each in some))
    return names[0] if len(names) == 1 else f"{names[-1]} and {len(names) - 1:,} like it"


def _feed_days(by_day: dict[date, list[Delivery]], days: Sequence[date], today: date) -> list[FeedDay]:
    sent = sorted(by_day)
    return [
        FeedDay(day, by_day.get(day, []), day < today and day not in by_day and _is_due(day, sent))
        for day in days
    ]


def _is_due(day: date, sent: Sequence[date]) -> bool:
    """Whether a feed has sent on most days of this weekday, so that a quiet Sunday is never missing."""
    if len(sent) < _MIN_DELIVERIES or day < sent[0]:
        return False
    same_weekdays = (day + timedelta(weeks=weeks) for weeks in range(-_HABIT_WEEKS, _HABIT_WEEKS + 1))
    alike = [other for other in same_weekdays if other != day and sent[0] <= other <= sent[-1]]
    if not alike and day < sent[-1]:  # A young feed has no habits yet, unless it sends nearly every day.
        days_spanned = (sent[-1] - sent[0]).days + 1
        return len(sent) > days_spanned / 2 and day.isoweekday() <= _FRIDAY
    days_sent = [other for other in alike if other in sent]
    return len(days_sent) > len(alike) / 2
