"""The sweep's summary, within the 2 alerts a minute and 20 a day that Google allows."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from extractor.base.logs import log_as_function
from extractor.status.alerts import log_summary
from extractor.status.logbook import Logbook
from extractor.status.problems import Problem
from tests.status.desk import GOOD, Desk

START, SWEEP = datetime(2026, 1, 5, tzinfo=UTC), timedelta(minutes=15)
SWEEPS_A_DAY = 96


def summaries(capsys):
    return [each for each in map(json.loads, capsys.readouterr().out.splitlines()) if "open_problems" in each]


def alerting_sweeps(capsys, open_at, days):
    """The summaries that are errors, by the sweep's number. `open_at` gives the files missing at a sweep."""
    log_as_function()
    logbook = Logbook()
    for sweep in range(days * SWEEPS_A_DAY):
        problems = [
            Problem(kind="missing", code="overdue", path=path, for_operator="") for path in open_at(sweep)
        ]
        log_summary(logbook, problems, START + sweep * SWEEP)
    return {sweep: each for sweep, each in enumerate(summaries(capsys)) if each["severity"] == "ERROR"}


def test_five_missing_files_are_one_alert_that_names_them_all(world, capsys):
    shops = [f"shop_{letter}*" for letter in "abcde"]
    desk = Desk(world, f'[[expect]]\nfiles = {json.dumps(shops)}\nwithin = "2h"', NOTIFY_URL=None)
    with desk.hours_ago(3):
        desk.run("monday", {"notes.csv": GOOD})
    desk.sweep()
    desk.sweep()

    first, second = summaries(capsys)
    assert (first["severity"], second["severity"], second["open_problems"]) == ("ERROR", "INFO", 5)
    assert all(shop in first["message"] for shop in shops)


def test_a_lasting_problem_is_repeated_daily_and_hides_no_other(capsys):
    def open_at(sweep):
        if sweep >= 250:
            return []
        return ["old", "new"] if sweep >= 100 else ["old"]

    alerts = alerting_sweeps(capsys, open_at, days=4)
    assert list(alerts) == [0, 96, 100, 196]
    assert "1 of them new: new" in alerts[100]["message"]


@pytest.mark.slow
def test_a_new_problem_at_every_sweep_stays_within_the_limit_and_each_is_told(capsys):
    alerts = alerting_sweeps(capsys, lambda sweep: [f"file {n}" for n in range(min(sweep + 1, 200))], days=3)

    assert all(len([each for each in alerts if 0 <= each - start <= SWEEPS_A_DAY]) < 20 for start in alerts)
    told = [each["subject"] for alert in alerts.values() for each in alert["problems"] if each["is_new"]]
    assert told == [f"file {n}" for n in range(200)]
