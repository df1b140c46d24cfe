"""What an address says of a file: which version, member and tab, and the options that are being tried."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from flask import request, url_for

from extractor.console.state import console
from extractor.interface.review import options
from extractor.interface.review.files import FileVersion, KnownFile, counterparts, find_file
from extractor.interface.review.history import FileHistory, history_of
from extractor.interface.review.inspection import Inspection, inspect
from extractor.interface.review.rule_drafts import RuleDraft, draft_exclusion, draft_rules
from extractor.interface.review.trials import Selector, Trial, pattern_of_kind

OPTION = "try."
"""The prefix of each parameter that is an option being tried."""


class FileVisit:
    def __init__(self, drive_id: str) -> None:
        self.catalog, self.cloud = console().catalog(), console().pipeline.cloud
        self.known: KnownFile = find_file(self.catalog, request.args["folder"], drive_id)
        troubled_member, troubled_tab = self.known.place_of_trouble()
        self.member = request.args.get("member", troubled_member)
        self._tab = request.args.get("tab", troubled_tab)
        self.typed = {
            name.removeprefix(OPTION): text.strip(" ")
            for name, text in request.args.items()
            if name.startswith(OPTION) and text.strip(" ")
        }
        """The options, as they were typed."""

    @cached_property
    def version(self) -> FileVersion:
        md5 = request.args.get("version", self.known.file.md5)
        return self.known.version if md5 == self.known.file.md5 else self.other_version(md5)

    @property
    def is_earlier(self) -> bool:
        return self.version.file.md5 != self.known.file.md5

    def other_version(self, md5: str) -> FileVersion:
        """Find by its MD5 a file that this one repeats or replaces, or an earlier version of it."""
        found = (each for each in counterparts(self.catalog, self.known) if each.file.md5 == md5)
        return next(found, None) or self.history.version(self.known.folder, md5)

    @property
    def history(self) -> FileHistory:
        key = ("history", self.known.folder, self.known.file.drive_id)
        return console().fresh(key, "Reading the archive", lambda _: history_of(self.cloud, self.known))

    def inspection(self, draft: RuleDraft | None = None) -> Inspection:
        """Read the file under a draft's rules, or else under those in force."""
        version, rules = self.version, draft.rules if draft else None
        member = self.member
        if draft:  # Keep to the member that is shown under the rules in force.
            member = self.inspection().member or None
        return console().reading(
            (version, member, draft and draft.after),
            f"Reading {version.file.drive_path}",
            lambda report: inspect(self.cloud, self.catalog, version, member, rules, report),
        )

    @cached_property
    def path(self) -> str:
        """The path of the file or member that is shown."""
        return self.inspection().path or self.version.file.drive_path

    @cached_property
    def tab(self) -> str | None:
        sheet = self.inspection().sheet(self._tab)
        is_asked_for = self.typed and self._tab is not None  # The options may bring in a tab.
        return self._tab if is_asked_for or not sheet else sheet.tab

    @property
    def has_tabs(self) -> bool:
        return len(self.inspection().sheets) > 1

    @cached_property
    def series(self) -> Selector:
        return Selector.of_series(self.known.folder, self.path)

    @cached_property
    def siblings(self) -> list[KnownFile]:
        """The other files of its series."""
        series, catalog = self.series, self.catalog
        found = console().cached(series, "Finding files of the same name", lambda _: series.matching(catalog))
        return [each for each in found if each.file != self.known.file]

    @property
    def is_for_series(self) -> bool:
        """Whether a new rule is for the file's whole series, and not for this file alone.

        Unless the person has chosen, it is so only if no other file of the series counts yet.
        """
        if scope := request.args.get("scope"):
            return scope == "series"
        return not any(each.entry.published for each in self.siblings)

    @property
    def is_for_all_tabs(self) -> bool:
        return not self.has_tabs or request.args.get("tabs") == "all"

    @property
    def kind(self) -> str:
        """A pattern for the files that are left alone with this one."""
        return pattern_of_kind(self.known.file.drive_path, self.catalog)

    @property
    def is_exclusion(self) -> bool:
        """Whether the rule that is meant leaves files of its format alone."""
        return "exclude" in request.args

    def draft(self) -> RuleDraft:
        if self.is_exclusion:
            return draft_exclusion(console().workspace, self.catalog, self.kind)
        tab = None if self.is_for_all_tabs else self.tab
        trial = Trial(self.version, self.path, options.parse_options(self.typed), tab, self.is_for_series)
        return draft_rules(console().workspace, self.catalog, trial)

    def url(self, endpoint: str = "file.grid", **parameters: Any) -> str:
        """The address of one of the file's pages."""
        return url_for(endpoint, drive_id=self.known.file.drive_id, folder=self.known.folder, **parameters)

    def here(
        self, typed: Mapping[str, str] | None = None, endpoint: str = "file.grid", **changes: Any
    ) -> str:
        """The present address with some changes, or with other options."""
        tried = {OPTION + name: text for name, text in (self.typed if typed is None else typed).items()}
        return self.url(endpoint, **self.place | tried | changes)

    @cached_property
    def place(self) -> dict[str, str]:
        """The parameters that stay while someone pages and tries options."""
        kept = {name: request.args.get(name) for name in ("version", "scope", "tabs")}
        found = kept | {"member": self.inspection().member, "tab": self.tab}
        return {name: value for name, value in found.items() if value}
