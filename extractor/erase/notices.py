"""Takes names from inside an erased file out of the logbook, which holds the unsent notices too."""

from collections.abc import Collection
from contextlib import suppress

from extractor.base.errors import PreconditionError
from extractor.cloud.storage import Bucket
from extractor.erase.subject import Subject
from extractor.erase.tables import may_name_erased_content
from extractor.status.logbook import Logbook, Notice
from extractor.store.catalog import Catalog


def withdraw_notices(pipeline: Bucket, catalog: Catalog, subject: Subject, datasets: Collection[str]) -> None:
    """Drop the open problems and unsent notices that may name the files' columns, tabs or members.

    A notice holds no cell value, but one about a failed file or a changed table can name columns. The record
    of who was mailed about the files goes too.
    """
    forgotten = set(datasets) - catalog.datasets.keys()
    names = subject.names - {
        (folder, entry.file.drive_path) for folder in subject.folders for entry in catalog.files_in(folder)
    }

    def quotes_it(notice: Notice) -> bool:
        if notice.event:
            return may_name_erased_content(notice.event, catalog, subject, datasets)
        if not (problem := notice.began):
            return notice.cleared is not None and notice.cleared.subject in forgotten
        if any(each.code == "loses_column" and each.dataset in datasets for each in problem.causes):
            return True  # It names other files' columns.
        return problem.dataset in forgotten or (problem.folder, problem.path) in names

    while True:
        logbook = Logbook.read(pipeline)
        unsent = [notice for notice in logbook.unsent if not quotes_it(notice)]
        still_open = {key: each for key, each in logbook.open.items() if each.subject not in forgotten}
        before = logbook.model_dump_json()
        logbook.unsent, logbook.open = unsent, still_open
        if mail := logbook.mail:
            mail.told = [told for told in mail.told if (told.folder, told.drive_id) not in subject.files]
        if logbook.model_dump_json() == before:
            return
        with suppress(PreconditionError):
            logbook.write(pipeline)
