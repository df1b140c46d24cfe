"""BigQuery's tables through crashes, races, storms and refusals. Quick cases sample those marked `soak`."""

import itertools
import logging
import random
import threading
from decimal import Decimal

import pytest

from extractor.base.deadline import Deadline
from extractor.base.errors import DeadlineError
from extractor.base.logs import log_as_command
from extractor.base.threads import in_background, in_parallel
from extractor.sandbox.calls import ApiError
from extractor.warehouse import scratch
from extractor.warehouse.progress import read_progress
from extractor.warehouse.sync import catch_up
from tests.warehouse.numbered import MERGE, PLAIN, held, numbers
from tests.warehouse.rig import connect
from tests.warehouse.views import File, columns

soak = pytest.mark.soak
CHANGES = {
    "first": (None, ("INTEGER", 2), {}),
    "widened": (("INTEGER", 1), ("NUMERIC", Decimal("2.5")), {}),
    "rebuilt": (("INTEGER", 1), ("STRING", "007"), {}),
    "merged": (("INTEGER", 1), ("INTEGER", 2), MERGE),
    "merged_correction": (("INTEGER", 1), ("INTEGER", 2), MERGE),
    "merged_delta": (("INTEGER", 1), ("INTEGER", 2), MERGE | {"order_by": "value"}),
}


def instance(rig, name, **settings):
    """Another process, whose calls the faults can tell from the others'."""
    return connect(rig.env | rig.box.env(name), **settings)


def fail(message="Out of luck", reason="resourcesExceeded"):
    raise ApiError(400, reason, message)


class Change:
    """One file stays, and another is corrected so that it loses a column and gains one.

    A merged table's other two ways need columns that stay: a plain correction, and a newer delta beside it.
    """

    tables = itertools.count()

    def __init__(self, rig, kind):
        self.rig, self.table = rig, f"t{next(self.tables)}"
        before, after, self.shape = CHANGES[kind]
        self.before, self.keeps_columns, self.keeps_files = (
            None,
            kind.startswith("merged_"),
            kind == "merged_delta",
        )
        self.files = [File("a stays.csv", [{"n": 0}])]
        if before:
            assert catch_up(rig.cloud, self._commit("old", *before)) == {}
            self.before = self.seen()
        self.versions = self._commit("new", *after)
        self.after = [{"n": 0}, {"n": 1, "value": after[1], "new": "x"}]

    def _commit(self, note, kind, value):
        column = "new" if self.keeps_columns else note
        files = [*self.files, File(f"b {value}.csv", [{"n": 1, "value": value, column: "x"}], "april")]
        if self.keeps_files:
            self.files = files
        schema = columns(n="INTEGER", value=kind, **{column: "STRING"})
        return {self.table: self.rig.commit(self.table, schema, files, **self.shape).version}

    def seen(self):
        """What a reader sees now, without nulls."""
        if self.table not in self.rig.box.bigquery.table_names():
            return None
        ours = ("batch", "_loaded_at", "_extractor_source")
        rows = sorted(self.rig.box.bigquery.rows(self.table), key=lambda row: row["n"])
        return [{name: it for name, it in row.items() if it is not None and name not in ours} for row in rows]

    def check_recovery(self):
        assert self.seen() in (self.before, self.after)
        assert catch_up(self.rig.cloud, self.versions) == {}
        assert self.seen() == self.after and "old" not in self.rig.fields(self.table)
        assert self.rig.leftovers() == []
        assert read_progress(self.rig.cloud)[self.table].has(self.versions[self.table])


def crash_at(rig, kind, number):
    """Whether there was such a request. It takes effect, and nothing after it does."""
    change, faults, counter = Change(rig, kind), rig.box.faults, itertools.count(1)
    last = faults.inject("lost_reply", lambda call: call.instance == "victim" and next(counter) == number)
    faults.inject("reset", lambda call: call.instance == "victim" and last.fired, None)
    catch_up(instance(rig, "victim", RETRY_SECONDS=0), change.versions)
    faults.clear()
    change.check_recovery()
    return last.fired


@pytest.mark.slow
@pytest.mark.parametrize("kind", CHANGES)
def test_a_crash_at_some_requests(rig, kind):
    assert all(crash_at(rig, kind, number) for number in (14, 22, 27))


@soak
@pytest.mark.parametrize("kind", CHANGES)
def test_a_crash_at_every_request(rig, kind):
    points = next(number for number in itertools.count(1) if not crash_at(rig, kind, number)) - 1
    print(f"{kind}: stopped at each of {points} requests; each retry left the table as a clean run does")
    assert points > 25


@pytest.mark.parametrize("kind", CHANGES)
def test_between_any_two_statements_a_reader_sees_one_commit_or_the_next(rig, kind):
    change, sights = Change(rig, kind), []
    rig.box.bigquery.before_statement = lambda _: sights.append(change.seen())

    assert catch_up(rig.cloud, change.versions) == {}
    switch = sights.index(change.after)
    assert switch > 3 and sights == [change.before] * switch + [change.after] * (len(sights) - switch)


def fail_from(rig, kind, number):
    """Whether there was such a statement. It fails, and so does every later one of that run."""
    change, counter = Change(rig, kind), itertools.count(1)
    rig.box.bigquery.before_statement = lambda _: next(counter) >= number and fail()
    failures = catch_up(rig.cloud, change.versions)
    rig.box.bigquery.before_statement = lambda _: None
    change.check_recovery()
    return failures


def test_a_rebuild_that_stops_before_its_ledger_is_written(rig):
    change, bigquery = Change(rig, "rebuilt"), rig.box.bigquery
    bigquery.before_statement = lambda sql: sql.startswith("BEGIN") and fail()
    assert catch_up(rig.cloud, change.versions) and change.seen() == change.after
    bigquery.before_statement = lambda _: None
    change.check_recovery()


@soak
@pytest.mark.parametrize("kind", CHANGES)
def test_a_failure_at_every_statement(rig, kind):
    assert next(number for number in itertools.count(1) if not fail_from(rig, kind, number)) > 10


def test_a_widening_whose_commit_never_came_is_undone_without_loss(rig):
    rig.deliver("t", PLAIN, numbers(1))
    rig.commit("t", columns(n="NUMERIC"), numbers(Decimal(1), Decimal("2.5")))
    rig.box.bigquery.before_statement = lambda sql: sql.startswith("COMMIT") and fail()
    assert rig.catch_up() and rig.fields("t")["n"].field_type == "NUMERIC"
    rig.box.bigquery.before_statement = lambda _: None

    rig.deliver("t", PLAIN, numbers(1))
    assert held(rig) == [1] and rig.fields("t")["n"].field_type == "INTEGER"


def deliver_without_tidying(rig, files):
    """The slower writer's staging tables stay, so that only the ledger stands in the way of its script."""
    rig.commit("t", PLAIN, files)
    rig.box.bigquery.denied.add("delete_table")
    assert rig.catch_up()["t"].code == "bigquery_denied"
    rig.box.bigquery.denied.clear()


def is_script(call):
    return call.operation == "get_job" and "_script_" in call.name


@pytest.mark.parametrize("is_other_account", [False, True])
@pytest.mark.parametrize("kind", ["INTEGER", "STRING"])
def test_a_writer_that_stalls_before_its_script_changes_nothing(rig, kind, is_other_account):
    """If it cannot see the jobs that overtook it, it does start its script, and the ledger must refuse."""
    rig.deliver("t", PLAIN, numbers(1))
    stale = rig.commit("t", columns(n=kind), numbers(1, 2) if kind == "INTEGER" else numbers("01"))

    def overtake(_call):
        deliver_without_tidying(rig, numbers(1, 2, 3))
        for job in rig.box.bigquery.jobs.values():
            job.is_visible = not is_other_account

    hook = rig.box.faults.before(lambda call: call.instance == "slow" and is_script(call), overtake)

    assert catch_up(instance(rig, "slow"), {"t": stale.version}) == {} and hook.fired
    assert held(rig) == [1, 2, 3] and rig.leftovers() == []
    assert read_progress(rig.cloud)["t"].version > stale.version


@pytest.mark.parametrize("held_at", ["BEGIN", "CREATE OR REPLACE"])
def test_a_script_that_another_accounts_overtakes_leaves_the_newer_rows(rig, held_at):
    bigquery = rig.box.bigquery
    rig.deliver("t", PLAIN, numbers(1))
    rig.commit("t", *((PLAIN, numbers(1, 2)) if held_at == "BEGIN" else (columns(n="STRING"), numbers("01"))))

    def overtake(sql):
        if sql.startswith(held_at):
            bigquery.before_statement = lambda _: None
            for job in bigquery.jobs.values():
                job.is_visible = False
            deliver_without_tidying(rig, numbers(1, 2, 3))

    bigquery.before_statement = overtake

    assert rig.catch_up() == {}
    assert held(rig) == [1, 2, 3] and rig.leftovers() == []


@pytest.mark.slow
def test_an_overtaken_script_that_replaces_the_working_table_of_a_merge_loses_no_rows(rig):
    bigquery, wider = rig.box.bigquery, columns(n="INTEGER", note="STRING")
    rig.deliver("t", PLAIN, numbers(1), **MERGE)
    rig.commit("t", wider, numbers(1, 2), **MERGE)

    def overtake(sql):
        if sql.startswith("CREATE OR REPLACE"):
            bigquery.before_statement = lambda _: None
            for job in bigquery.jobs.values():
                job.is_visible = False
            rig.commit("t", wider, numbers(1, 2, 3), **MERGE)
            bigquery.denied.add("delete_table")
            rig.catch_up()
            bigquery.denied.clear()

    bigquery.before_statement = overtake
    assert rig.catch_up() == {}
    rig.deliver("t", wider, numbers(2, 3), **MERGE)

    assert held(rig) == [2, 3] and rig.leftovers() == []


@pytest.mark.parametrize(
    ("schema", "values", "shape"),
    [(columns(n="INTEGER", note="STRING"), int, MERGE), (columns(n="STRING"), str, {})],
    ids=["the working table of a merge", "the table"],
)
def test_a_script_does_not_commit_what_another_accounts_has_just_replaced(rig, schema, values, shape):
    """Both make a table of one name. The older view's is made last, and the newer view's commits first."""
    bigquery, has_made, may_commit, newer = rig.box.bigquery, threading.Event(), threading.Event(), []
    rig.deliver("t", PLAIN, numbers(1), **shape)
    rig.commit("t", schema, numbers(*map(values, (1, 2))), **shape)

    def start_the_newer(sql):
        if sql.startswith("CREATE OR REPLACE"):
            bigquery.before_statement = hold_the_newer
            for job in bigquery.jobs.values():
                job.is_visible = False
            rig.commit("t", schema, numbers(*map(values, (1, 2, 3))), **shape)
            newer.append(in_background(rig.catch_up))
            assert has_made.wait(30)

    def hold_the_newer(sql):
        if sql.startswith("BEGIN"):
            bigquery.before_statement = hold_the_older
            has_made.set()
            assert may_commit.wait(30)

    def hold_the_older(sql):
        if sql.startswith("BEGIN"):
            bigquery.before_statement = lambda _: None
            may_commit.set()
            newer[0].result()

    bigquery.before_statement = start_the_newer
    assert rig.catch_up() == {} == newer[0].result()
    assert list(map(int, held(rig))) == [1, 2, 3] and rig.leftovers() == []


@pytest.mark.slow
def test_a_second_writer_waits_for_the_running_script_and_starts_none_beside_it(rig):
    bigquery, is_running, is_watched = rig.box.bigquery, threading.Event(), threading.Event()
    rig.deliver("t", PLAIN, numbers(1))
    first = rig.commit("t", PLAIN, numbers(1, 2))
    bigquery.answers_at_once = True
    bigquery.before_statement = lambda sql: sql.startswith("COMMIT") and (is_running.set(), is_watched.wait())
    one = in_background(lambda: catch_up(rig.cloud, {"t": first.version}))
    is_running.wait()
    second, polls = rig.commit("t", PLAIN, numbers(1, 2, 3)), itertools.count()
    rig.box.faults.after(
        lambda call: call.instance == "two" and call.name.endswith("script_0") and next(polls) == 2,
        lambda _: is_watched.set(),
    )

    assert catch_up(instance(rig, "two"), {"t": second.version}) == one.result() == {}
    assert held(rig) == [1, 2, 3]
    assert [job.error for name, job in bigquery.jobs.items() if "_script_" in name] == [None] * 3


@pytest.mark.slow
@pytest.mark.parametrize("rounds", [3, pytest.param(60, marks=soak)])
def test_a_storm_with_three_writers_at_once(rig, rounds):
    dice, live = random.Random(1), {0}
    writers = [instance(rig, f"writer{n}") for n in range(3)]
    rig.box.faults.stall_seconds = 0.05
    rig.box.faults.storm(0.05, seed=1, when=lambda call: call.instance.startswith("writer"))
    for number in range(1, rounds + 1):
        live = {n for n in live if dice.random() < 0.8} | {number}
        kind, shape = dice.choice([int, int, Decimal, str]), dice.choice([{}, {}, MERGE])
        schema = columns(n={int: "INTEGER", Decimal: "NUMERIC", str: "STRING"}[kind])
        versions = {"t": rig.commit("t", schema, numbers(*map(kind, live)), **shape).version}

        assert in_parallel(lambda cloud, versions=versions: catch_up(cloud, versions), writers) == [{}] * 3
        assert held(rig) == sorted(map(kind, live))
    assert rig.catch_up() == {} and rig.leftovers() == []
    assert sum(bool(call.fault) for call in rig.box.requests) > rounds


@pytest.mark.slow
def test_a_failure_is_shown_leaves_nothing_behind_and_is_caught_up(rig, capsys):
    log_as_command(logging.ERROR)
    first = rig.deliver("t", PLAIN, numbers(1))
    second = rig.commit("t", PLAIN, numbers(1, 2))
    rig.box.bigquery.before_statement = lambda sql: (
        sql.startswith("INSERT") and fail("Quota", "quotaExceeded")
    )
    for _ in range(3):
        (failure,) = rig.catch_up().values()
    noted = read_progress(rig.cloud)["t"]
    assert "quotaExceeded (Quota)" in failure.message and failure.message in capsys.readouterr().err
    assert (noted.version, noted.failure) == (first.version, failure)
    assert held(rig) == [1] and rig.leftovers() == []

    rig.box.bigquery.before_statement = lambda _: None
    assert rig.catch_up() == {} and held(rig) == [1, 2]
    assert read_progress(rig.cloud)["t"].has(second.version)


@pytest.mark.parametrize(
    ("denied", "code"),
    [("list_tables", "bigquery_denied"), ("insert_job", "bigquery_denied"), (None, "unavailable")],
)
def test_refusals_and_outages_are_returned_and_not_raised(rig, denied, code):
    rig.commit("t", PLAIN, numbers(1))
    rig.box.bigquery.denied.add(denied)
    rig.box.faults.inject("503", lambda call: call.service == "bigquery" and not denied, None)

    assert rig.catch_up(RETRY_SECONDS=0)["t"].code == read_progress(rig.cloud)["t"].failure.code == code


def test_a_load_that_outlasts_a_deadline_goes_on_from_what_is_staged(rig, monkeypatch):
    monkeypatch.setattr(scratch, "PART_OBJECTS", 2)
    view, deadline = rig.commit("t", PLAIN, numbers(*range(9)), page=1), Deadline()
    rig.box.faults.before(is_script, lambda _: deadline.stop(DeadlineError("deadline", "Time is up.")))
    assert catch_up(rig.cloud.until(deadline), {"t": view.version})["t"].code == "deadline"
    rig.box.requests.clear()

    assert rig.catch_up() == {} and held(rig) == [*range(9)]
    assert not [call for call in rig.box.requests if call.name.startswith("contract-rows/")]
    assert sum(job.kind == "load" for job in rig.box.bigquery.jobs.values()) == 2


@pytest.mark.parametrize("shape", [{}, MERGE], ids=["append", "merge"])
def test_nothing_of_a_removed_file_stays_even_if_a_run_died_while_loading_it(rig, shape):
    schema, kept = columns(n="INTEGER", secret="STRING"), File("kept.csv", [{"n": 1}])
    secrets = [File(f"SECRET{n}.csv", [{"n": n, "secret": "SECRET"}]) for n in (1, 2)]
    rig.deliver("t", schema, [kept, secrets[0]], **shape)
    view = rig.commit("t", schema, [kept, *secrets], **shape)
    death = rig.box.faults.inject("reset", is_script, None)
    assert catch_up(instance(rig, "victim", RETRY_SECONDS=0), {"t": view.version}) and death.fired
    rig.box.faults.clear()

    def everything():
        return repr(
            [rig.box.bigquery.query(f"SELECT * FROM `{name}`") for name in [*rig.box.bigquery.tables]]
        )

    assert "SECRET2" in everything()
    rig.deliver("t", PLAIN, [kept], **shape)
    assert "secret" not in everything().lower() and rig.leftovers() == []
