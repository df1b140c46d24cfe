from datetime import UTC, date, timedelta

import pytest

from extractor.interface.review import feeds, text_columns
from tests.console.bench import amounts

MONDAY = date(2026, 3, 2)


@pytest.mark.slow
def test_only_a_day_that_usually_has_a_file_is_missing(bench):
    days = [MONDAY + timedelta(count) for count in range(19)]
    daily = [day for day in days if day.weekday() < 5 and day != date(2026, 3, 11)]
    bench.send(
        {f"daily {day}.csv": amounts(2, 10 * day.day) for day in daily}
        | {f"weekly {day}.csv": amounts(2, 10 * day.day) for day in days[::7]}
        | {f"monthly 2026-0{month}.csv": amounts(2, 10 * month) for month in (1, 2, 3)}
    )
    delivered = feeds.deliveries(bench.workspace.catalog(), UTC)

    def missing(today):
        return {
            feed.dataset: [day.day for day in feed.missing] for feed in feeds.calendar(delivered, today).feeds
        }

    assert missing(date(2026, 3, 23)) == {"daily": [11], "weekly": [], "monthly": []}
    assert missing(date(2026, 3, 25)) == {"daily": [11, 23, 24], "weekly": [23], "monthly": []}
    assert feeds.calendar(delivered, date(2027, 1, 1)).days[-1] == date(2026, 3, 20)


def test_a_column_that_an_option_would_type_is_pointed_out(bench):
    bench.send({"visits.csv": "day,town\n03/04/2026,Bonn\n05/04/2026,Ulm\n"})

    [found] = text_columns.find_text_columns(bench.cloud, bench.workspace.catalog())
    bench.save(bench.draft("visits.csv", locale="en_GB"))

    assert found.note.startswith("day stays text")
    assert text_columns.find_text_columns(bench.cloud, bench.workspace.catalog()) == []
