"""Dates in settings and requests: named modification ranges, and `{date}` in a target."""

import re
from datetime import date, datetime, time, timedelta
from typing import Literal

Period = Literal[
    "today",
    "yesterday",
    "this_week_sun_today",
    "this_week_mon_today",
    "last_week_sun_sat",
    "last_week_mon_sun",
    "this_month",
    "last_month",
    "this_quarter",
    "last_3d",
    "last_7d",
    "last_14d",
    "last_28d",
    "last_30d",
    "last_90d",
    "this_year",
    "last_year",
    "lifetime",
]

_DAY = timedelta(days=1)
_WEEK = timedelta(days=7)


def bounds(period: Period, now: datetime) -> tuple[datetime | None, datetime | None]:
    """The midnights at which a period starts and ends, in the zone of `now`. The end is not part of it."""
    if period == "lifetime":
        return None, None
    first, after = _days(period, now.date())
    return datetime.combine(first, time(), now.tzinfo), datetime.combine(after, time(), now.tzinfo)


def _days(period: str, today: date) -> tuple[date, date]:
    """A period's first day, and the day after its last."""
    tomorrow = today + _DAY
    if count := re.fullmatch(r"last_(\d+)d", period):
        return today - int(count[1]) * _DAY, tomorrow
    monday = today - today.weekday() * _DAY
    sunday = today - today.isoweekday() % 7 * _DAY
    month, year = today.replace(day=1), date(today.year, 1, 1)
    return {
        "today": (today, tomorrow),
        "yesterday": (today - _DAY, today),
        "this_week_sun_today": (sunday, tomorrow),
        "this_week_mon_today": (monday, tomorrow),
        "last_week_sun_sat": (sunday - _WEEK, sunday),
        "last_week_mon_sun": (monday - _WEEK, monday),
        "this_month": (month, tomorrow),
        "last_month": ((month - _DAY).replace(day=1), month),
        "this_quarter": (month.replace(month=month.month - (month.month - 1) % 3), tomorrow),
        "this_year": (year, tomorrow),
        "last_year": (year.replace(year=year.year - 1), year),
    }[period]


def fill_date(target: str, now: datetime) -> str:
    """Put the date in place of `{date}` or `{date:<strftime format>}`. Any other braces are just text."""
    return re.sub(r"\{date(?::([^{}]*))?\}", lambda match: now.strftime(match[1] or "%Y-%m-%d"), target)
