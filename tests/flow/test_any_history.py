"""Whatever has happened, the tables end as the final files and rules would make them in empty buckets."""

import gzip
import hashlib
import itertools
import random
from contextlib import contextmanager

import pytest

from extractor.mirror.repair import repair
from extractor.sandbox import Sandbox
from extractor.store.catalog import Catalog
from tests.flow.rig import Flow, GlobReader, notification, said_in, sheet
from tests.flow.warehouse import WITH_BIGQUERY, check_tables
from tests.harness import World
from tests.unwrap.wrapping import zipped
from tests.warehouse.rig import connect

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
    '[[dataset]]\nselect = ["n"]',
)
README = {"readme.pdf": b"%PDF"}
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
        self.folders = {name: world.folder(name, README) for name in FOLDERS}
        # For each folder, the bytes by name of the files that went to the trash with it, and still count.
        self.left_behind = {name: {} for name in FOLDERS}
        self.outside, self.rescued, self.versions = [], [], {}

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
        return self.noted(
            dice.choice([data, data, data, gzip.compress(data, mtime=0), zipped(("sales.csv", data))])
        )

    def noted(self, data):
        self.versions[hashlib.md5(data).hexdigest()] = data
        return data

    def free_name(self, folder):
        taken = {item.name for item in folder.children.values() if not item.trashed}
        return self.dice.choice([name for name in NAMES if name not in taken] or [None])

    def add(self, folder, name, content):
        self.world.drive.add_file(folder, name, content)
        self.replace_namesakes(folder, name)

    def replace_namesakes(self, folder, name):
        """A file replaces those left behind that are named like it, however it got its name."""
        left = self.left_behind[folder.name]
        if replaced := [each for each in left if bare(each) == bare(name)]:
            self.left_behind[folder.name] = {each: left[each] for each in left if each not in replaced}
            self.commit(folder.name)

    def upload(self):
        folder = self.dice.choice([*self.folders.values()])
        if name := self.free_name(folder):
            self.add(folder, name, self.content())

    def send_again(self, item):
        if item.name == "sales.csv" and "sales (1).csv" not in [
            each.name for each in self.files() if each.parent is item.parent
        ]:
            self.add(item.parent, "sales (1).csv", item.content.read())

    def spoil(self, item):
        """A file that has reached the tables gets a version that fails."""
        self.settle()
        self.world.drive.update(
            item, content=self.noted(sheet("n,amount", "1,1", "2,2", "3,3,x,x", f"{next(self.ids)},4"))
        )

    def correct(self, item):
        self.world.drive.update(item, content=self.content())

    def remove(self, item):
        self.world.drive.update(item, trashed=True)

    def rename(self, item):
        if name := self.free_name(item.parent):
            self.world.drive.update(item, name=name)
            self.replace_namesakes(item.parent, name)

    def move(self, item):
        folder = self.dice.choice([*self.folders.values()])
        if name := self.free_name(folder):
            self.world.drive.update(item, parent=folder, name=name)
            self.replace_namesakes(folder, name)
            if item in self.rescued:  # Of a file from a trashed folder, a batch must see each move.
                self.commit(folder.name)
        return name

    def move_out(self, item):
        self.outside.append(self.world.drive.update(item, parent=self.world.drive.root))

    def bring_back(self):
        if self.outside and self.move(self.outside[-1]):
            self.outside.pop()

    def trash_folder(self):
        """A folder goes to the trash. One file may be taken out first, unseen by any batch of it."""
        if len(self.folders) == 1:
            return
        self.commit(name := self.dice.choice([*self.folders]))
        items = [each for each in self.files() if each.parent.name == name]
        folder = self.folders.pop(name)
        if items:
            self.rescued.append(items[0])
            self.move(items[0])
        self.left_behind[name] |= {each.name: each.content.read() for each in items if each.parent is folder}
        self.world.drive.update(folder, trashed=True)

    def make_folders_again(self):
        for name in (name for name in FOLDERS if name not in self.folders):
            self.folders[name] = self.world.folder(name, README)
            self.commit(name)

    def lose_manifest(self):
        """A folder's latest manifest is lost for good, and the operator repairs it."""
        self.settle()
        folder = self.dice.choice(FOLDERS)
        execution_id = self.world.marker(folder).metadata["execution_id"]
        self.world.storage.buckets["archival"].versioned = False
        self.world.storage.put("archival", f"manifests/{folder}/{execution_id}.json", b"{")
        assert repair(connect(self.world.env()), folder).rebuilt

    def edit_rules(self):
        self.rules = self.dice.choice(RULES)
        self.flow = Flow(self.world, self.rules, **self.settings)

    def lose_objects(self):
        for name in self.flow.names(self.dice.choice(LOSSES)):
            if self.dice.random() < 0.7:
                self.world.storage.delete("pipeline", name)

    def mirror(self):
        self.commit(self.dice.choice([*self.folders]))

    def commit(self, folder):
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
        for folder in self.folders:
            self.flow.commit(folder)
        self.flow.sweep()

    def tell(self, count):
        on_a_file = [self.send_again, self.correct, self.correct, self.remove, self.rename, self.move]
        on_a_file += [self.spoil, self.move_out]
        others = (
            [self.upload] * 4
            + [self.mirror, self.deliver_some] * 6
            + [self.edit_rules, self.lose_objects, self.settle]
            + [self.bring_back, self.trash_folder, self.make_folders_again, self.lose_manifest]
        )
        for _ in range(count):
            step = self.dice.choice(others + on_a_file * bool(self.files()))
            self.steps.append(step.__name__)
            step(*[self.dice.choice(self.files())] if step in on_a_file else [])

    def end(self):
        """Let late messages arrive."""
        self.settle()
        while self.mail:
            self.deliver_some()

    def mend_all(self):
        """Correct the files with stale rows, and the failed ones that are left behind."""
        while wrong := [
            report
            for report in map(self.flow.json, self.flow.names("reports/"))
            if report["is_stale"]
            or (report["error"] and report["drive_path"] in self.left_behind[report["folder"]])
        ]:
            assert all(report["status"] == "failed" for report in wrong)
            self.make_folders_again()
            for report in wrong:
                self.mend(self.folders[report["folder"]], report["drive_path"])
            self.end()

    def mend(self, folder, name):
        good = sheet("n,amount", f"{next(self.ids)},")
        if live := [each for each in self.files() if (each.parent, each.name) == (folder, name)]:
            self.world.drive.update(live[0], content=good)
        elif name in self.left_behind[folder.name]:
            self.add(folder, name, good)
        else:  # It has left Drive, and a rule keeps its rows.
            self.rules = ""
            self.flow = Flow(self.world, **self.settings)

    def final_files(self):
        files = {name: README | self.left_behind[name] for name in FOLDERS}
        for item in self.files():
            files[item.parent.name][item.name] = item.content.read()
        return files


def bare(name):
    return name.replace(" (1)", "")


@contextmanager
def fresh_start(story, files):
    """These files of each folder under the final rules, in another Drive and empty buckets."""
    with Sandbox() as box:
        flow = Flow(World(box, story.world.directory), story.rules, PARSE_TOPIC=None)
        for name in files:
            flow.commit(name, files[name])
        flow.sweep()
        yield flow


def check_stale_rows(story):
    """Stale rows are those of an earlier version, under the file's name, folder and rules of today."""
    catalog = Catalog.read(connect(story.world.env()).pipeline)
    for folder, entry, table in catalog.published():
        if entry.last_good:
            good = {folder: {entry.file.drive_path: story.versions[entry.last_good.md5]}}
            with fresh_start(story, good) as alone:
                expected = [without_amounts(row) for row in alone.rows(table.dataset)]
            found = [without_amounts(row) for row in story.flow.rows(table.dataset)]
            assert len(expected) == table.rows and all(row in found for row in expected), story.steps


def without_amounts(row):
    """Their type depends on the other files."""
    return {name: None if name in ("amount", "amuont") else value for name, value in row.items()}


def check_story(story, steps):
    # Equal copies in two folders, or under two names, rightly both count. So a row is known by its file too.
    reader = GlobReader(story.world.storage, allows_copies=True)
    story.tell(steps)
    story.end()
    check_stale_rows(story)
    story.mend_all()
    outcome = story.flow.outcome()
    assert reader.faults == [], story.steps
    if story.settings:
        check_tables(story.flow)
    if "keep" in story.rules:  # What was removed is known to the archive alone.
        story.flow.lose("")
        story.flow.sweep()
        assert outcome == story.flow.outcome(), story.steps
    else:
        # A trashed folder keeps the report on a file that was taken out of it.
        reports = map(story.flow.json, story.flow.names("reports/"))
        moved = [said_in(each) for each in reports if "It has moved" in str(each["notes"])]
        for said in moved:
            outcome["reports"].remove(said)
        with fresh_start(story, story.final_files()) as fresh:
            assert outcome == fresh.outcome(), story.steps


QUICK_SEEDS = (1, 2, 12, 18, 22)
"""Between them, they have BigQuery, a folder made again, a file moved out, and an edit under stale rows."""


@pytest.mark.parametrize(
    "seed",
    [seed if seed in QUICK_SEEDS else pytest.param(seed, marks=pytest.mark.soak) for seed in range(100)],
)
def test_any_history_ends_as_a_fresh_start_does(world, seed):
    check_story(Story(world, seed, **(WITH_BIGQUERY if seed % 2 else {})), steps=60)
