"""The four promises, checked between one sight of the tables and the next.

The oracle does not work out which files count. It takes that from the rows, and asks for a reason for each
version that is missing, that has gone, that has come or that waits. It shares no code with the product.
"""

from collections import Counter

from tests.gate.stories.sight import Counted

MANY_ROWS = 10
NEVER_ACCEPTED = ("schema_conflict", "unreadable")


class Oracle:
    def __init__(self, model):
        self.model, self.sight, self.before = model, None, set()
        self.admitted, self.withheld, self.taken_out = set(), set(), set()
        self.erased = []
        """The rows of erased versions that had counted. A copy of one takes its place in the history."""
        self.may_lack_amounts = set()
        """The datasets in which a lost column has been let in, after which it is no longer a doubt."""
        self.last_counted = {}
        """By file and dataset: what counts for it, or did when it was removed, while nothing has since."""
        self.undone = None
        """The decision that the last step has taken back, if that may bring earlier rows back."""

    def check(self, sight):
        self.before = {each for each in self.before if not each.file.is_erased}
        self.sight = sight
        for each in sight.counted:
            self.check_that_it_may_count(each)
        for file in (file for file in self.model.files if not file.successor and not file.is_erased):
            for dataset in file.datasets:
                self.check_that_green_means_whole(file, dataset)
                self.check_that_rows_stay_put(file, dataset)
        for each in sight.counted - self.before:
            self.check_that_nothing_doubtful_is_admitted(each)
        for file, causes in sight.held.items():
            self.check_that_nothing_healthy_waits(file, causes)
        for file, causes in sight.asked.items():
            self.check_that_a_question_has_a_reason(file, causes)
        self.check_history()
        self.before, self.undone = sight.counted, None
        self.last_counted = {
            (file, dataset): old
            for (file, dataset), old in self.last_counted.items()
            if not old.file.is_erased and (file.is_removed or self.is_kept_out_since_its_return(file))
        } | {(each.file.heir, each.dataset): each for each in sight.counted}

    def check_that_it_may_count(self, counted):
        file, heir, model = counted.file, counted.file.heir, self.model
        assert not file.is_erased, f"{file} was erased, and counts."
        assert not heir.is_removed or heir.is_in_an_inbox, f"{file} was removed, and counts."
        assert not model.has_rows_taken_out(heir), f"{file} had its rows taken out, and counts."
        assert len(of(heir, counted.dataset, self.sight.counted)) == 1, f"{heir} counts twice."
        flaw = counted.version.part(counted.dataset).flaw
        assert flaw not in NEVER_ACCEPTED, f"{file} counts in spite of {flaw}."
        for other in self.sight.counted if model.rules.holds_doubts else ():
            if self.repeats(counted, other) and self.is_current(counted) and self.is_current(other):
                pair = (file, other.file)
                assert any(self.is_known(each, "repeats") for each in pair), f"{pair} repeat each other."
        if flaw == "check_failed" and model.rules.has_check and self.is_current(counted):
            assert self.is_known(file, flaw), f"{file} fails a check, and nobody is asked."

    def check_that_green_means_whole(self, file, dataset):
        """A live file counts as it is now, unless `status` names it or a person has said otherwise.

        So does one that was cleared out of an inbox while held, if it has rows that count nowhere else.
        """
        now = Counted(file, file.version, dataset)
        is_whole = of(file, dataset, self.sight.counted) == ({now} if now.marks else set())
        is_missed = file.is_in_an_inbox and now in self.withheld and self.has_new_rows(now)
        if is_whole or (file.is_removed and not is_missed) or self.is_a_copy(file):
            return
        assert self.is_kept_out(file), f"{file} is not in {dataset} as it is now, and `status` is silent."

    def check_that_rows_stay_put(self, file, dataset):
        """Rows go only with their file, for its new version, or by a person's word."""
        before, now = of(file, dataset, self.before), of(file, dataset, self.sight.counted)
        if not before or now & before or now == {Counted(file, file.version, dataset)}:
            return
        if (file.is_removed and not file.is_in_an_inbox) or self.model.has_rows_taken_out(file):
            return
        if self.is_undone(file) or self.is_a_copy(file):
            return
        if all(map(self.counts_for_a_copy, before)):
            return
        is_emptied = not file.version.part(dataset).marks
        is_meant = self.model.decided("accept", file) or not self.model.rules.holds_doubts
        assert is_emptied and is_meant, f"{before} has lost its rows."

    def check_that_nothing_doubtful_is_admitted(self, counted):
        file, dataset, model = counted.file, counted.dataset, self.model
        if self.is_undone(file.heir):
            return
        assert self.is_current(counted), f"An earlier version of {file} has come back."
        assert not model.decided("ignore", file) or self.was_admitted(counted), (
            f"{file} is ignored, and counts."
        )
        if self.was_admitted(counted):
            return
        doubts = self.doubts(counted, self.before & self.sight.counted, self.before)
        if dataset in self.may_lack_amounts:
            doubts.discard("loses_column")
        for code in doubts - {"repeats"}:
            assert model.decided("accept", file, code), f"{file} was admitted in spite of {code}."
        for other in self.before & self.sight.counted if "repeats" in doubts else ():
            if self.repeats(counted, other) and self.is_current(other) and not other.file.has_moved:
                is_meant = any(model.decided("accept", each, "repeats") for each in (file, other.file))
                assert is_meant, f"{file} was admitted, though it repeats {other.file}."

    def check_that_nothing_healthy_waits(self, file, causes):
        is_a_cleared_doubt = file.is_in_an_inbox and any(
            code != "repeats" or self.has_new_rows(Counted(file, file.version, dataset))
            for dataset, code in causes
        )
        is_there = not file.is_removed or is_a_cleared_doubt
        assert is_there and not file.successor, f"{file} has gone, and still waits."
        assert not self.model.decided("ignore", file), f"{file} is ignored, and still waits."
        for dataset, code in causes:
            flaws = {part.flaw for part in file.version.parts.values()}
            if "unreadable" not in flaws:
                doubts = self.doubts(
                    Counted(file, file.version, dataset), self.sight.counted, self.sight.counted
                )
                if self.was_held_beside_a_kept_namesake(Counted(file, file.version, dataset)):
                    doubts.add("repeats")
                assert code in doubts, f"{file} waits for {code} in {dataset}, and has only {doubts}."

    def has_new_rows(self, version):
        """Whether it can be read, and has a row that is not in its table."""
        counted = {n for each in self.sight.counted if each.dataset == version.dataset for n in each.marks}
        return version.version.part(version.dataset).flaw != "unreadable" and not counted >= {*version.marks}

    def was_held_beside_a_kept_namesake(self, new):
        """Clearing a file out of an inbox leaves its rows, and so makes no room for one that waits."""
        kept = (it.file.heir for it in self.sight.counted if it.dataset == new.dataset)
        return new in self.withheld and any(it.is_removed and new.file.is_named_like(it) for it in kept)

    def check_that_a_question_has_a_reason(self, file, causes):
        for dataset, code in causes:
            part = file.version.part(dataset)
            if code == "repeats":
                mine = Counted(file, file.version, dataset)
                assert any(self.repeats(mine, other) for other in self.sight.counted), f"{file} repeats none."
            else:
                is_short = code == "shrinks" and len(part.marks) < MANY_ROWS
                assert is_short or code == part.flaw, f"{file} is asked about for {code}."

    def check_history(self):
        """It has each version that has counted, and none that was only held."""
        self.erased += (each.marks for each in self.admitted if each.file.is_erased)
        self.admitted = {each for each in self.admitted if not each.file.is_erased}
        if (undone := self.undone) and undone.action == "accept":
            self.admitted = {it for it in self.admitted if it[:2] != (undone.file, undone.version)}
        self.admitted |= self.sight.counted
        self.may_lack_amounts |= {
            each.dataset
            for each in self.sight.counted
            if each.version.part(each.dataset).flaw == "loses_column"
        }
        for file, causes in self.sight.held.items():
            self.withheld |= {Counted(file, file.version, dataset or "sales") for dataset, _ in causes}
        self.taken_out |= {each.file for each in self.model.decisions if each.action == "rows"}
        self.taken_out -= {each.file for each in self.sight.counted}
        if not self.model.rules.has_history:
            return
        versions, valid = self.sight.history("sales")
        valid = {each for each in valid if not self.is_taken_out(each.file)}
        differing = valid ^ {each for each in self.sight.counted if each.dataset == "sales"}
        assert not differing, f"The history and the table disagree on {[each.file for each in differing]}."
        for each in self.admitted - versions:
            if each.dataset == "sales" and not self.is_taken_out(each.file):
                assert any(it.marks == each.marks for it in versions), f"The history has lost {each}."
        only_held = {it for it in versions & (self.withheld - self.admitted) if it.marks not in self.erased}
        assert not only_held, f"The history has a held version of {[each.file for each in only_held]}."
        assert not any(each.file.is_erased for each in versions), "The history has an erased file."

    def check_tables(self, rows_of):
        """`rows_of` gives what an analyst gets of a dataset: what its mode makes of the files."""
        for dataset in {each.dataset for each in self.sight.counted}:
            shown = Counter(row["n"] for row in rows_of(dataset))
            assert shown == Counter(self.marks_in_table(dataset)), f"An analyst gets other rows of {dataset}."

    def marks_in_table(self, dataset):
        files = sorted((each for each in self.sight.counted if each.dataset == dataset), key=age)
        mode = self.model.rules.mode(dataset)
        if mode == "merge":
            return list({item: n for each in files for item, n in enumerate(each.marks)}.values())
        if mode == "snapshot":
            files = sorted([*files, *self.sight.without_rows(dataset)], key=age)
            files = {each.file.heir.series: each for each in files}.values()
        return [n for each in files for n in each.marks]

    def doubts(self, new, table, replaceable):
        """The codes that speak against a version, beside these files and in the place of those."""
        rules, part = self.model.rules, new.version.part(new.dataset)
        doubts = {part.flaw} - {None, "check_failed", "loses_column"}
        if rules.has_check and part.flaw:  # The check is about amounts, which each flaw spoils.
            doubts.add("check_failed")
        if not rules.holds_doubts:
            return doubts
        if part.flaw == "loses_column":
            doubts.add("loses_column")
        if any(self.repeats(new, other) for other in table):
            doubts.add("repeats")
        for old in self.replaced_by(new, replaceable) | self.left_with(new):
            if not new.marks or (len(old.marks) >= MANY_ROWS and len(new.marks) < len(old.marks) / 2):
                doubts.add("shrinks")
        return doubts

    def replaced_by(self, new, replaceable):
        """Its own earlier version, and the snapshot that it would follow."""
        replaced = {
            it for it in of(new.file, new.dataset, replaceable) - {new} if not self.counts_for_a_copy(it)
        }
        if self.model.rules.mode(new.dataset) == "snapshot" and not replaced:
            files = sorted({*self.sight.counted, *self.sight.without_rows(new.dataset)} - {new}, key=age)
            series = [it for it in files if (it.dataset, it.file.series) == (new.dataset, new.file.series)]
            if series and age(series[-1]) < age(new) and series[-1].marks:
                replaced.add(series[-1])
        return replaced

    def left_with(self, new):
        """A time in the trash makes no short version whole: it is compared with the rows that went then."""
        old = self.last_counted.get((new.file, new.dataset))
        has_gone = old and old.version is not new.version and not of(new.file, new.dataset, self.before)
        return {old} if has_gone else set()

    def is_kept_out_since_its_return(self, file):
        return self.is_kept_out(file) and not self.model.has_rows_taken_out(file)

    def repeats(self, one, other):
        mode, first, second = self.model.rules.mode(one.dataset), one.file.heir, other.file.heir
        if one.dataset != other.dataset or first is second or mode == "merge":
            return False
        share_rows = bool(set(one.marks) & set(other.marks))
        if mode == "snapshot":
            return share_rows and first.series != second.series
        return share_rows or (first.is_named_like(second) and not first.is_removed and not second.is_removed)

    @staticmethod
    def is_current(counted):
        return counted.version is counted.file.version and not counted.file.successor

    def was_admitted(self, counted):
        """Whether it has counted before, or takes the place of a copy of it that did."""
        if counted in self.admitted:
            return True
        return any(
            it.version is counted.version and it.dataset == counted.dataset
            for it in self.before - self.sight.counted
        )

    def counts_for_a_copy(self, old):
        """Whether a version's rows have passed to a file that has its bytes, and its name but for a mark."""
        namesakes = (it for it in self.sight.counted if it.file.is_named_like(old.file))
        is_there = any((it.version, it.dataset) == (old.version, old.dataset) for it in namesakes)
        return is_there and old not in self.sight.counted

    def is_taken_out(self, file):
        """Whether `ignore --rows` is why it does not count. That changes no history."""
        return file in self.taken_out or file.heir in self.taken_out

    def is_undone(self, file):
        return bool(self.undone) and self.undone.file.heir is file

    def is_known(self, file, code):
        """Whether a person is asked about this doubt, or has answered."""
        is_asked = any(code == asked for _, asked in self.sight.asked.get(file, ()))
        return is_asked or self.model.decided("accept", file, code)

    def is_kept_out(self, file):
        is_ignored = self.model.decided("ignore", file) or self.model.decided("ignore", file, "repeats")
        return file in self.sight.held or is_ignored or self.model.has_rows_taken_out(file)

    def is_a_copy(self, file):
        """Whether another file stands for it: one with equal bytes that counts, waits or was decided on."""
        counting = {each.file for each in self.sight.counted if self.is_current(each)}
        originals = [other for other in self.model.files if file.is_copy_of(other)]
        return any(other in counting or self.is_kept_out(other) for other in originals)


def of(file, dataset, table):
    """What counts for a file: a version of its own, or of one whose path it has taken."""
    return {each for each in table if each.file.heir is file and each.dataset == dataset}


def age(counted):
    saved = counted.file.versions[counted.version].isoformat(timespec="milliseconds")  # As Drive gives it.
    return counted.file.heir.stamp, saved, counted.file.heir.path, counted.file.heir.folder.name
