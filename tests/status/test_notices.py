"""NOTIFY_URL."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from extractor.cloud import webhook
from tests.harness import on
from tests.monitor.ticks import Monitor
from tests.status.desk import BAD, BROKEN, GOOD, Desk, alerts

LOGBOOK = "state/notices/"


@pytest.mark.slow
def test_one_message_when_a_problem_begins_and_one_when_it_clears(desk, world):
    for day in ("monday", "tuesday"):
        desk.run(day, {"sales.csv": GOOD})
    assert desk.news() == []

    desk.run("wednesday", {"sales.csv": BAD})
    (began,) = desk.news()
    for text in (
        "1 new problem",
        "`wednesday/sales.csv`",
        desk.item("wednesday", "sales.csv").id,
        "For the uploader",
    ):
        assert text in began
    assert "SECRETWORD" not in began
    assert [
        each.name for each in world.storage.containing(b"SECRETWORD") if each.name.startswith("state/")
    ] == []

    desk.sweep()
    desk.run("wednesday", {"sales.csv": BAD + b"5,50\n"})
    assert desk.news() == []
    desk.run("wednesday", {"sales.csv": GOOD})
    desk.sweep()
    (cleared,) = desk.news()
    assert "1 cleared" in cleared and "`wednesday/sales.csv`" in cleared and "new problem" not in cleared


@pytest.mark.slow
def test_the_commands_tell_of_failures_and_of_changes_to_tables(desk, world):
    folder = world.folder("day", {"sales.csv": b"n,old\n1,a\n"})
    locked = world.drive.add_file(folder, "locked.csv", GOOD, can_download=False)
    desk.command("extract", "day")
    assert ["`day/locked.csv`" in text for text in desk.news()] == [True]
    world.drive.delete(locked)
    desk.command("monitor", SETTLE_SECONDS=0)
    assert ["1 cleared" in text for text in desk.news()] == [True]
    desk.command("process")

    world.drive.update(desk.item("day", "sales.csv"), trashed=True)
    world.drive.add_file(folder, "sales 2026-01-05.csv", b"n,new\n1.5,b\n")
    world.extract("day", refresh=True)
    desk.command("process", "day")
    desk.command("process")
    (text,) = desk.news()
    for change in (
        "gained the column new",
        "lost the column old",
        "n changed from INTEGER",
        "1 row(s) of day/sales.csv",
    ):
        assert change in text


def test_the_sweep_tells_of_the_mirror_and_a_retry_is_no_news(desk, world):
    world.drive.add_file(world.folder("day"), "locked.csv", GOOD, can_download=False)
    monitor = Monitor(world, queued=True, SETTLE_SECONDS=0)
    monitor.tick()
    monitor.deliver()
    desk.sweep()
    assert len(desk.news()) == 1

    for step in (monitor.tick, monitor.tick, monitor.deliver, monitor.tick):
        step()
        desk.sweep()
    assert (len(monitor.messages), desk.news()) == (2, [])


@pytest.mark.slow
def test_a_burst_over_many_folders_is_one_message_that_fits(desk):
    days = [f"day {number}" for number in range(8)]
    for day in days:
        desk.commit(day, {f"{'long name ' * 12}{number}.json": BROKEN for number in range(6)})
    for day in days:
        desk.deliver(*desk.queue(day))

    (text,) = desk.news()
    (more,) = re.findall(r"and (\d+) more", text)
    assert len(text) <= 4000 and "48 new problem" in text
    assert text.count("drive.google.com") + int(more) == 48


@pytest.mark.slow
def test_a_steady_stream_is_held_for_the_sweep(desk):
    for number in range(8):
        desk.run(f"day {number}", {"events.json": BROKEN})
    assert len(desk.news()) == 5
    desk.sweep()
    assert ["3 new problem" in text for text in desk.news()] == [True]


def test_names_stay_text(desk):
    hostile = "<!channel> <users/all> <https://a.example|b> `&lt;\n*Cleared*"
    folder = desk.world.folder(hostile)
    desk.world.drive.add_file(folder, f"{hostile}.json", BROKEN)
    dropped = desk.world.drive.add_file(folder, f"{hostile}.csv", GOOD)
    for is_trashed in (False, True):
        desk.world.drive.update(dropped, trashed=is_trashed)
        desk.extract(folder.id, refresh=True)
        desk.sweep()

    texts = desk.news()
    assert len(texts) == 2
    for text in texts:
        assert "‹!channel›" in text and not re.search(r"[<>&]|^\*Cleared", text, re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["503", "429", "forbidden", "reset", "stall"])
def test_a_webhook_that_is_down_holds_nothing_up_and_loses_nothing(desk, world, capsys, monkeypatch, fault):
    monkeypatch.setattr(webhook, "SILENCE_SECONDS", 0.2 if fault == "stall" else 3)
    world.faults.inject(fault, on("post"), times=None)
    desk.run("day", {"events.json": BROKEN})
    desk.run("day", {"events.json": b'[{"a": 1}]'})
    assert desk.is_parsed("day") and len(world.calls("post")) == 2
    assert "webhook-secret" not in capsys.readouterr().out
    desk.sweep()
    desk.sweep()
    assert alerts(capsys) == [("webhook_failed", "The deployment")]
    assert world.storage.containing(b"webhook-secret") == []

    world.faults.clear()
    monkeypatch.undo()
    desk.sweep()
    desk.sweep()
    (text,) = desk.news()
    assert "1 new problem(s), 1 cleared" in text


@pytest.mark.slow
def test_a_run_does_not_wait_for_a_webhook_that_stays_silent(desk, world):
    has_ended, waits = threading.Event(), []
    world.faults.before(on("post"), lambda _: waits.append(has_ended.wait(3 * webhook.SILENCE_SECONDS)))
    desk.run("day", {"events.json": BROKEN})
    gave_up_first = not waits
    has_ended.set()
    assert gave_up_first and ("webhook_failed", "") in desk.problems()


@pytest.mark.slow
def test_a_failing_webhook_shows_in_status_and_its_address_nowhere(desk, world):
    desk.commit("day", {"menu.pdf": b"%PDF-1.4"})
    wrong = world.box.webhook_url + "-revoked"
    result = desk.command("-v", "process", NOTIFY_URL=wrong)
    assert result.returncode == 0 and "answered 404" in result.stderr
    assert desk.problems() == [("no_reader", "day/menu.pdf"), ("webhook_failed", "")]

    refused = desk.command("process", NOTIFY_URL="chat/webhook-secret")
    assert refused.returncode == 1 and "NOTIFY_URL: give the webhook's whole address" in refused.stderr
    assert "webhook-secret" not in result.stdout + result.stderr + refused.stderr
    desk.command("process", NOTIFY_URL=world.box.webhook_url + "\n")
    assert (len(desk.news()), desk.problems()) == (1, [("no_reader", "day/menu.pdf")])


def test_checks_at_once_send_one_message(world):
    Desk(world, NOTIFY_URL=None).run("day", {"events.json": BROKEN})
    desks = [Desk(world) for _ in range(4)]
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda desk: desk.preprocess(sweep=True)["http"], desks))
    assert (replies, len(desks[0].news())) == ([200] * 4, 1)


def test_a_notice_that_comes_while_another_is_being_sent_follows_it(desk, world):
    other = Desk(world)
    world.faults.before(on("post"), lambda _: other.run("second", {"events.json": BROKEN}))
    desk.run("first", {"events.json": BROKEN})
    assert [("`first/" in text, "`second/" in text) for text in desk.news()] == [(True, False), (False, True)]


def test_a_run_that_dies_while_sending_repeats_its_message_once_its_claim_has_lapsed(
    desk, world, monkeypatch
):
    monkeypatch.setattr("extractor.status.notices.CLAIM", timedelta(0))
    world.faults.before(on("post"), lambda _: world.faults.inject("forbidden", on("upload", LOGBOOK)))
    desk.run("day", {"events.json": BROKEN})
    desk.sweep()
    desk.sweep()
    first, second = desk.news()
    assert first == second


def test_a_lost_catalog_clears_nothing_and_a_damaged_logbook_only_repeats(desk, world):
    desk.run("day", {"menu.pdf": b"%PDF-1.4"})
    told = desk.news()
    desk.lose("catalog/")
    desk.sweep()
    assert desk.news() == []

    world.storage.put("pipeline", desk.names(LOGBOOK)[0], b"{")
    desk.sweep()
    assert desk.news() == told != []


def test_a_scheduled_check_that_cannot_be_made_raises_the_alert(desk, world, capsys):
    world.faults.inject("forbidden", on("read", "state/monitor/"))
    desk.sweep()
    assert alerts(capsys) == [("check_failed", None)]
