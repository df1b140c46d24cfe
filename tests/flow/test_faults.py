"""Crashes, storms, deadlines and files that kill their process. Quick cases sample those marked `soak`."""

import gzip
import itertools
import json
import random
import urllib.error
import urllib.request
from collections import Counter
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from functools import partial
from typing import ClassVar

import duckdb
import pytest

from extractor.sandbox.functions import serve_function
from extractor.store.views import list_views
from extractor.warehouse.sync import catch_up
from tests.flow.rig import PARSE_TOPIC, Flow, csv, notification, without_nulls
from tests.flow.warehouse import WITH_BIGQUERY, check_tables
from tests.gate.crashes import Buckets, verdicts_in
from tests.gate.sales import rebuilt
from tests.harness import MAIN, on
from tests.unwrap.wrapping import PASSPHRASE, encrypted, key, zipped
from tests.warehouse.rig import connect

WATCH_TOPIC = "projects/sandbox/topics/watch"
WATCH = f'[[watch]]\nprocess = "all"\ntopic = "{WATCH_TOPIC}"\n'
soak = pytest.mark.soak


def post(function, body):
    """The HTTP status, or None if the process died."""
    request = urllib.request.Request(function.url, json.dumps(body).encode())
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None


@contextmanager
def deployed(flow, **subscription):
    """Both functions as processes, wired as Terraform wires them."""
    world, markers = flow.world, flow.pubsub.create_topic("markers")
    world.storage.notify("archival", markers)
    options = {"max_attempts": 50, "min_backoff": 0.02, "max_backoff": 0.2} | subscription
    with ExitStack() as stack:
        functions, subscriptions = [], []
        for target, topic in (("preprocess", markers), ("parse", PARSE_TOPIC)):
            functions.append(stack.enter_context(serve_function(target, world.env(**flow.settings), MAIN)))
            subscriptions.append(flow.pubsub.subscribe(topic, functions[-1].url, **options))
        yield functions, subscriptions
    assert [each.dead_letters for each in subscriptions] == [[], []]


@pytest.mark.slow
def test_duckdb_reads_what_the_marker_s_notification_set_going(world, tmp_path):
    flow = Flow(world, GPG_PRIVATE_KEY=key().private, GPG_PASSPHRASE=PASSPHRASE)
    messy = "\ufeffOrders of March\r\n\r\nID;Zip;Amount;Day\r\n"
    messy += "1;00123;1.019,99;31.03.2026\r\n2;99999;5,00;01.03.2026\r\n"
    late = encrypted(gzip.compress(b"ID,Zip,Amount,Day,Note\n3,01000,7,2026-04-01,late\n"), to=["receiver"])
    with deployed(flow):
        folder = world.folder("march", {"orders 2026-03.csv": messy.encode()})
        world.drive.add_sheet(folder, "stock", {"North": [["sku"], ["a"]], "South": [["sku"], ["b"]]})
        flow.extract("march")
        flow.pubsub.wait_until_idle()
        flow.commit("april", {"orders 2026-04.csv.gz.gpg": late})
        flow.pubsub.wait_until_idle()
    assert flow.is_parsed("march") and flow.is_parsed("april")
    for name, data in world.contents("pipeline", "parsed/").items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    orders = "read_parquet('orders/*/*', union_by_name = true)"
    query = f"select batch, id, zip, amount, day::text, note from {orders} order by id"
    assert duckdb.sql(query).fetchall() == [
        ("march", 1, "00123", Decimal("1019.99"), "2026-03-31", None),
        ("march", 2, "99999", Decimal("5"), "2026-03-01", None),
        ("april", 3, "01000", Decimal("7"), "2026-04-01", "late"),
    ]
    assert duckdb.sql("from read_parquet('stock_*/*/*') select sku order by 1").fetchall() == [("a",), ("b",)]


class Crashes:
    """A second batch that corrects a shared object, drops a member, decrypts, and widens.

    It also has a file that repeats another, and a correction that is held while its predecessor stays.
    """

    HELD: ClassVar = {"a/stock.csv": ["shrinks"], "orders (1).csv": ["repeats"]}

    def __init__(self, world, glob_reader, **settings):
        world.box.pubsub.create_topic(WATCH_TOPIC)
        self.world, self.glob_reader = world, glob_reader
        flow = self.flow = Flow(world, WATCH, GPG_PASSPHRASE=PASSPHRASE, **settings)
        flow.run("before", {"orders.csv": csv(1), "a/stock.csv": csv(1), "b/stock.csv": csv(2)})
        archive = encrypted(zipped(("orders.csv", csv(2)), ("old.csv", csv(3))))
        flow.run("day", {"all.zip.gpg": archive, "stock.csv": csv(3), "a/stock.csv": csv(4)})
        self.before = flow.outcome()
        corrected = encrypted(zipped(("sub/orders.csv", csv(2, 2.5)), ("new.csv", csv(3))))
        world.drive.update(world.child(flow.item("day", "a"), "stock.csv"), content=csv())
        files = {"all.zip.gpg": corrected, "orders.csv": csv(5), "orders (1).csv": csv(6), "stock.csv": None}
        self.batch = flow.commit("day", files)
        self.start = Buckets(world)
        flow.deliver(*flow.queue("day"))
        assert flow.column("orders") == [1, 2, Decimal("2.5"), 5] and flow.column("stock") == [1, 2, 4]
        assert flow.holds("day") == self.HELD
        self.clean, self.verdicts = flow.outcome(), verdicts_in(world)

    def rewind(self):
        self.start.put_back()
        self.glob_reader.start_again()

    def kill_at(self, target, number):
        """Whether there was such a request. The process dies once it has taken effect, before the reply."""
        flow, counter = self.flow, itertools.count(1)
        self.rewind()
        told = len(flow.pubsub.messages(WATCH_TOPIC))
        waiting = [notification("day")] if target == "preprocess" else self.envelopes(flow.queue("day"))
        with serve_function(target, self.world.env(**flow.settings), MAIN) as function:
            hook = flow.faults.after(lambda _: next(counter) == number, lambda _: function.kill())
            while waiting and post(function, waiting[0]) == 200:
                waiting = waiting[1:] + (self.envelopes(flow.take_messages()) if target == "parse" else [])
        flow.faults.clear()
        assert bool(waiting) == bool(hook.fired)
        self.check_midway()
        for body in waiting:
            assert getattr(flow, target).post(json=body)["http"] == 200
        flow.deliver(*flow.take_messages())
        assert flow.outcome() == self.clean, f"{target}, request {number}"
        assert {each.json()["batch_id"] for each in flow.pubsub.messages(WATCH_TOPIC)[told:]} == {self.batch}
        assert verdicts_in(self.world) == self.verdicts, f"{target}, request {number}"
        rebuilt(flow)
        return hook.fired

    @staticmethod
    def envelopes(messages):
        return [message.envelope() for message in messages]

    def check_midway(self):
        """Each view is of one commit or the next. `glob_reader` has checked `parsed/` at every moment."""
        now = self.flow.outcome()
        for dataset, view in now["views"].items():
            assert view in (self.before["views"].get(dataset), self.clean["views"].get(dataset))
        assert not self.flow.is_parsed("day")


class CrashesWithBigQuery(Crashes):
    """The same, while two tables in BigQuery follow."""

    def __init__(self, world, glob_reader):
        super().__init__(world, glob_reader, **WITH_BIGQUERY)
        self.new_rows = self.rows()

    def rows(self):
        """Each table's rows by value: 1 stays equal to itself when its column is widened to NUMERIC."""
        return {
            name: Counter(
                frozenset(without_nulls(row | {"_extractor_source": None, "_loaded_at": None}).items())
                for row in self.world.box.bigquery.rows(name)
            )
            for name in ("orders", "stock")
        }

    def rewind(self):
        super().rewind()
        for name in [*self.world.box.bigquery.tables]:
            self.world.box.bigquery.engine.drop(name)
        cloud = connect(self.world.env(**WITH_BIGQUERY))
        assert catch_up(cloud, list_views(cloud.pipeline)) == {}
        self.old_rows = self.rows()

    def check_midway(self):
        super().check_midway()
        assert self.are_old_or_new(self.rows())

    def are_old_or_new(self, tables):
        return all(rows in (self.old_rows[name], self.new_rows[name]) for name, rows in tables.items())

    def kill_at(self, target, number):
        is_killed = super().kill_at(target, number)
        assert self.rows() == self.new_rows != self.old_rows, f"request {number}"
        check_tables(self.flow)
        return is_killed


@pytest.mark.slow
@pytest.mark.parametrize(("target", "numbers"), [("preprocess", [7]), ("parse", [4, 38, 47])])
def test_a_crash_at_some_requests(world, glob_reader, target, numbers):
    crashes = Crashes(world, glob_reader)
    assert all(crashes.kill_at(target, number) for number in numbers)


@pytest.mark.slow
def test_a_crash_while_bigquery_catches_up(world, glob_reader):
    assert CrashesWithBigQuery(world, glob_reader).kill_at("parse", 100)


@pytest.mark.slow
def test_bigquery_holds_the_old_rows_or_the_new_between_any_two_statements(world, glob_reader):
    """A job outlives the process that started it, so a reader can meet each of these moments."""
    crashes, seen = CrashesWithBigQuery(world, glob_reader), []
    crashes.rewind()
    world.box.bigquery.before_statement = lambda sql: seen.append((sql, crashes.rows()))
    crashes.flow.deliver(*crashes.flow.queue("day"))
    assert any(sql.startswith("ALTER") for sql, _ in seen)
    assert [(sql, rows) for sql, rows in seen if not crashes.are_old_or_new(rows)] == []


@soak
@pytest.mark.timeout(3600)
@pytest.mark.parametrize(
    ("target", "kind", "first", "step"),
    [("preprocess", Crashes, 1, 1), *(("parse", CrashesWithBigQuery, first, 4) for first in (1, 2, 3, 4))],
)
def test_a_crash_at_every_request(world, glob_reader, target, kind, first, step):
    """Four cases share the many requests of `parse`, so that they can run side by side."""
    crashes = kind(world, glob_reader)
    points = [*itertools.takewhile(partial(crashes.kill_at, target), itertools.count(first, step))]
    print(f"{target}: killed at {len(points)} requests; each retry left the tables as a clean run does")
    assert len(points) > 8


KILLER = """
import os, signal

def read(stream):
    if (text := stream.read()) == b"poison":
        os.kill(os.getpid(), signal.SIGKILL)
    yield {"n": int(text)}
"""


@pytest.mark.slow
def test_a_file_that_kills_its_process_is_tried_alone_then_failed_by_name(world, glob_reader):
    (world.directory / "killer.py").write_text(KILLER)
    rules = '[[dataset]]\npattern = "*.num"\nname = "orders"\nreader = "killer:read"'
    flow = Flow(world, rules, PYTHONPATH=world.directory)
    flow.commit("day", {"a.num": b"1", "m.num": b"poison", "z.num": b"2"})
    (job,) = flow.queue("day")
    env = world.env(**flow.settings, DEADLINE_SECONDS=86400)
    with serve_function("parse", env, MAIN) as function:  # Its worker is restarted.
        statuses = [post(function, job.envelope())]
        flow.run("other", {"stock.csv": csv(1)})
        assert flow.is_parsed("other")
        while statuses[-1] is None and len(statuses) < 10:
            statuses.append(post(function, job.envelope()))
    assert statuses == [None] * 4 + [409]
    world.storage.clock_offset = 610  # No try is waited for over ten minutes, whatever its deadline.
    flow.deliver(job)
    assert flow.report("day", "m.num")["error"]["code"] == "killed_its_process"
    assert flow.column("orders") == [1, 2] and not flow.is_parsed("day") and flow.sweep() == []


def storm_batch(dice, ids):
    """Files of one folder, and the ids in each. Now and then a column is added, or widened."""
    wrappers = {
        "a.csv": lambda data: data,
        "b.csv.gz": gzip.compress,
        "c.zip": lambda data: zipped((f"{dice.choice('xy')}.csv", data)),
        "d.csv.gpg": encrypted,
    }
    rows = {
        name: [next(ids) + Decimal("0.5") * (dice.random() < 0.02) for _ in range(dice.randint(1, 5))]
        for name in dice.sample(sorted(wrappers), 3)
    }
    return {
        name: wrappers[name](
            csv(*(f"{n:g}".removesuffix(".0") for n in each), extra="SECRET-CELL" * (each[0] % 7 == 0))
        )
        for name, each in rows.items()
    }, rows


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("batches", [4, pytest.param(200, marks=soak)])
def test_a_storm_with_messages_twice_and_out_of_order(world, glob_reader, batches):
    world.box.pubsub.create_topic(WATCH_TOPIC)
    rules = WATCH + '[[dataset]]\nname = "orders"'
    flow = Flow(world, rules, GPG_PRIVATE_KEY=key().private, GPG_PASSPHRASE=PASSPHRASE, **WITH_BIGQUERY)
    flow.extract = world.function("extract", **flow.settings | world.box.env("calm"))
    dice, ids, expected, committed = random.Random(1), itertools.count(1), {}, set()
    waiting = {}
    flow.faults.stall_seconds = 0.2
    flow.faults.storm(0.1, seed=1, when=lambda call: call.instance != "calm")
    with deployed(flow, duplicate_rate=0.5, shuffle_seconds=0.5, concurrency=8) as (functions, subscriptions):
        for number in range(batches):  # Every second batch corrects the one before, while that is under way.
            folder = f"day{number // 2}"
            files, rows = storm_batch(dice, ids)
            if number % 2 == 0:  # Of two files of one name, the second waits for a person.
                first, second = next(ids), next(ids)
                files |= {"pair.csv": csv(first), "pair (1).csv": csv(second)}
                rows["pair.csv"], waiting[folder] = [first], [second]
            committed.add(flow.commit(folder, files))
            expected |= {(folder, name): each for name, each in rows.items()}
            if number % 10 == 9:
                flow.pubsub.wait_until_idle()
        flow.pubsub.wait_until_idle()
        held = {folder: flow.holds(folder) for folder in waiting}
        assert held == {folder: {"pair (1).csv": ["repeats"]} for folder in waiting}
        assert flow.column("orders") == sorted(itertools.chain(*expected.values()))
        for folder, action in zip(waiting, itertools.cycle(["accept", "ignore"])):
            flow.decide(action, folder)
            if action == "accept":
                expected[folder, "pair (1).csv"] = waiting[folder]
        said = b"".join(function.log.read_bytes() for function in functions)
    assert flow.column("orders") == sorted(itertools.chain(*expected.values()))
    assert all(flow.is_parsed(folder) for folder, _ in expected)
    assert {each.json()["batch_id"] for each in flow.pubsub.messages(WATCH_TOPIC)} == committed

    deliveries = [delivery for each in subscriptions for delivery in each.deliveries]
    said += b"".join(delivery.body + delivery.message.data for delivery in deliveries)
    stored = b"".join(world.contents("pipeline", "reports/").values())
    assert b"SECRET-CELL" not in said and b"Traceback" not in said
    for secret in (PASSPHRASE, key().private.splitlines()[3], world.box.tokens.access_token, "upload_id"):
        assert secret.encode() not in said + stored
    faults = Counter(call.fault for call in world.box.requests if call.fault)
    print(f"{batches} batches, {len(deliveries)} deliveries, {faults.total()} faults: {dict(faults)}")
    assert faults.total() > 5 * batches

    flow.faults.clear()
    flow.sweep()
    check_tables(flow)
    rebuilt(flow)


SLOW = """
from extractor.base.deadline import Deadline

def read(stream):
    now, seconds = Deadline.clock, float(stream.readline())
    Deadline.clock = staticmethod(lambda: now() + seconds)
    yield {"n": int(stream.readline())}
"""


@pytest.fixture
def slow_flow(world, monkeypatch, pass_time):
    """Its reader moves the clock on by what a file's first line says. `pass_time` puts it back afterwards."""
    (world.directory / "slow.py").write_text(SLOW)
    monkeypatch.syspath_prepend(world.directory)
    return Flow(world, '[[dataset]]\nname = "orders"\nreader = "slow:read"', GPG_PASSPHRASE=PASSPHRASE)


def test_an_archive_too_big_for_one_deadline_goes_on_from_its_last_member(world, slow_flow, glob_reader):
    """Every second member outlasts a whole deadline, so no delivery can get past one."""
    flow = slow_flow
    members = [(f"{n}.num", b"%d\n%d" % (60 * (n % 2), n)) for n in range(5)]
    flow.commit("day", {"all.zip": zipped(*members)})
    (job,) = flow.queue("day")
    hurried = world.function("parse", **flow.settings, DEADLINE_SECONDS=60)
    assert [hurried.post(json=job.envelope())["status"] for _ in range(2)] == ["incomplete"] * 2
    assert flow.names("parsed/") == []
    flow.deliver(job)
    assert flow.column("orders") == list(range(5)) and flow.is_parsed("day")
    assert len(flow.report("day", "all.zip")["parts"]) == 5


def test_a_file_that_no_deadline_is_enough_for_shows_as_failed(flow, world, pass_time):
    flow.run("day", {"orders.csv.gz": gzip.compress(csv(1))})
    flow.commit("day", {"orders.csv.gz": gzip.compress(csv(2))})
    (job,) = flow.queue("day")
    flow.faults.before(on("read", "raw/"), lambda _: pass_time(60), None)
    flow.faults.inject("reset", on("read", "raw/"), None)
    world.function("parse", **flow.settings, DEADLINE_SECONDS=60).post(json=job.envelope())
    flow.faults.clear()
    flow.deliver(job)
    assert flow.report("day", "orders.csv.gz")["error"]["code"] == "too_slow"
    assert flow.column("orders") == [1] and not flow.is_parsed("day")

    flow.preprocess("day")
    flow.deliver(*flow.take_messages())
    assert flow.column("orders") == [2] and flow.is_parsed("day")
