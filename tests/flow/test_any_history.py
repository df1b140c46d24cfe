"""Whatever has happened, the tables end as the final files and rules would make them in empty buckets."""

import gzip
import itertools
import random

import pytest

from extractor.sandbox import Sandbox
from tests.flow.rig import Flow, GlobReader, notification, sheet
from tests.flow.warehouse import WITH_BIGQUERY, check_tables
from tests.harness import World
from tests.unwrap.wrapping import zipped

FOLDERS = ("monday", "tuesday", "rate=5")
NAMES = ("sales.csv", "sales (1).csv", "sales 2026-01-02.csv", "sales 2026-01-03.csv", "stock.csv")
AMOUNTS = ("5", "5", "7", "19.99", "4010.10", "1.249", "00501", "TBD", "", "33.333333333333336")
RULES = (
    "",
    '[[dataset]]\ntypes = { amount = "string" }',
    '[[dataset]]\nname = "all"\nrename = { amuont = "amount" }',
    '[[file]]\nfolder = "monday"\nnull_values = ["TBD"]\ndecimal_mark = "."',
    '[[dataset]]\npattern = "sales*"\nmode = "snapshot"\nmetadata_columns = ["name", "folder"]',
    '[[dataset]]\npattern = "{kind}.csv"\nmode = "merge"\nprimary_key = ["n"]\nrows_per_file = 2',
    '[[dataset]]\npattern = "sales*"\non_removed = "keep"\nhistory = true',
)
LOSSES = ("parsed/", "outputs/", "reports/", "schemas/", "tables/", "status/", "work/", "catalog/", "raw/")


class Story:
    """People change Drive and the rules, while messages come late, twice or never, and objects get lost."""

    def __init__(self, world, seed, **settings):
        self.world, self.dice, self.ids, self.settings = (
            world,
            random.Random(seed),
            itertools.count(1),
            settings,
        )
        self.rules, self.steps, self.mail = "", [], []
        self.flow = Flow(world, **settings)
        self.folders = {name: world.folder(name, {"readme.pdf": b"%PDF"}) for name in FOLDERS}

    def files(self):
        items = (item for folder in self.folders.values() for item in folder.children.values())
        return [item for item in items if not item.trashed and item.name != "readme.pdf"]

    def content(self):
        dice = self.dice
        header = dice.choice(["n,amount", "n,amount", "n,amount", "n,amuont", "n,amount,note"])
        amount, note = dice.choice(AMOUNTS), ",x" * header.endswith("note")
        rows = [f"{next(self.ids)},{each}{note}" for each in (amount, *["3"] * dice.randint(0, 2))]
        data = sheet(
            header,
            *rows,
            *[f"{next(self.ids)},1,2,3,4", rows[-1].replace(",", "0000,", 1)] * (dice.random() < 0.1),
        )
        return dice.choice([data, data, data, gzip.compress(data, mtime=0), zipped(("sales.csv", data))])

    def free_name(self, folder):
        taken = {item.name for item in folder.children.values() if not item.trashed}
        return self.dice.choice([name for name in NAMES if name not in taken] or [None])

    def upload(self):
        folder = self.dice.choice([*self.folders.values()])
        if name := self.free_name(folder):
            self.world.drive.add_file(folder, name, self.content())

    def send_again(self, item):
        if item.name == "sales.csv" and "sales (1).csv" not in [
            each.name for each in self.files() if each.parent is item.parent
        ]:
            self.world.drive.add_file(item.parent, "sales (1).csv", item.content.read())

    def correct(self, item):
        self.world.drive.update(item, content=self.content())

    def remove(self, item):
        self.world.drive.update(item, trashed=True)

    def rename(self, item):
        if name := self.free_name(item.parent):
            self.world.drive.update(item, name=name)

    def move(self, item):
        folder = self.dice.choice([*self.folders.values()])
        if name := self.free_name(folder):
            self.world.drive.update(item, parent=folder, name=name)

    def edit_rules(self):
        self.rules = self.dice.choice(RULES)
        self.flow = Flow(self.world, self.rules, **self.settings)

    def lose_objects(self):
        for name in self.flow.names(self.dice.choice(LOSSES)):
            if self.dice.random() < 0.7:
                self.world.storage.delete("pipeline", name)

    def mirror(self):
        folder = self.dice.choice(FOLDERS)
        self.flow.commit(folder)
        self.mail.append(("preprocess", notification(folder)))

    def deliver_some(self):
        for _ in range(self.dice.randint(1, 4)):
            if self.mail:
                letter = self.mail.pop(self.dice.randrange(len(self.mail)))
                fate = self.dice.random()
                self.mail += [letter] * (fate < 0.2)
                if fate < 0.9:
                    reply = getattr(self.flow, letter[0]).post(json=letter[1])
                    assert reply["http"] == 200, reply
                    self.mail += [("parse", message.envelope()) for message in self.flow.take_messages()]

    def settle(self):
        for folder in FOLDERS:
            self.flow.commit(folder)
        self.flow.sweep()

    def tell(self, count):
        on_a_file = [self.send_again, self.correct, self.correct, self.remove, self.rename, self.move]
        others = (
            [self.upload] * 4
            + [self.mirror, self.deliver_some] * 6
            + [self.edit_rules, self.lose_objects, self.settle]
        )
        for _ in range(count):
            step = self.dice.choice(others + on_a_file * bool(self.files()))
            self.steps.append(step.__name__)
            step(*[self.dice.choice(self.files())] if step in on_a_file else [])

    def end(self):
        """Let late messages arrive, and take out the files with stale rows, which are the one exception."""
        self.settle()
        while self.mail:
            self.deliver_some()
        while stale := [
            report for name in self.flow.names("reports/") if (report := self.flow.json(name))["is_stale"]
        ]:
            assert all(report["status"] == "failed" for report in stale)
            for report in stale:
                self.mend(report)
            self.settle()

    def mend(self, report):
        items = [
            each
            for each in self.folders[report["folder"]].children.values()
            if each.name == report["drive_path"]
        ]
        if live := [each for each in items if not each.trashed]:
            self.world.drive.update(live[0], content=sheet("n,amount", f"{next(self.ids)},"))
        else:  # It has left Drive, and a rule keeps its rows.
            self.rules = ""
            self.flow = Flow(self.world, **self.settings)


def fresh_start(story, directory):
    """The outcome of the final files and rules, in another Drive and empty buckets."""
    with Sandbox() as box:
        world = World(box, directory)
        flow = Flow(world, story.rules, PARSE_TOPIC=None)
        for name, folder in story.folders.items():
            flow.commit(
                name,
                {each.name: each.content.read() for each in folder.children.values() if not each.trashed},
            )
        flow.sweep()
        return flow.outcome()


def check_story(story, steps):
    # Equal copies in two folders, or under two names, rightly both count. So a row is known by its file too.
    reader = GlobReader(story.world.storage, allows_copies=True)
    story.tell(steps)
    story.end()
    outcome = story.flow.outcome()
    assert reader.faults == [], story.steps
    if story.settings:
        check_tables(story.flow)
    if "keep" in story.rules:  # What was removed is known to the archive alone.
        story.flow.lose("")
        story.flow.sweep()
        assert outcome == story.flow.outcome(), story.steps
    else:
        assert outcome == fresh_start(story, story.world.directory), story.steps


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(4, 100))]
)
def test_any_history_ends_as_a_fresh_start_does(world, seed):
    check_story(Story(world, seed, **(WITH_BIGQUERY if seed % 2 else {})), steps=60)
