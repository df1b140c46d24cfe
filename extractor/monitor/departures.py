"""Records the departed folders: those that have a batch and have left PARENT_FOLDER as a whole.

People trash or file away old folders to keep Drive tidy, and do not mean their data to go. So no batch is
started and nothing is removed. The memory records each, so that it can be shown.
"""

from datetime import datetime

from extractor.base.deadline import Deadline
from extractor.base.errors import ExtractorError
from extractor.base.logs import log
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.drive import Drive
from extractor.monitor.memory import DepartedFolder, DepartureReason, Memory
from extractor.monitor.survey import Survey


def note_departures(cloud: Cloud, survey: Survey, memory: Memory, now: datetime) -> None:
    """Bring `memory.departed` up to date. Drive is asked about each folder once, when it is first missed."""
    missing = {
        marker.folder_id: marker.folder
        for marker in survey.markers.values()
        if marker.folder_id not in survey.scope.folders
    }
    memory.departed = {each: known for each, known in memory.departed.items() if each in missing}
    unexplained = [each for each in missing if each not in memory.departed]
    drive = cloud.until(Deadline(cloud.deadline.remaining / 4)).drive
    reasons = in_parallel(lambda each: _reason(drive, each, survey.scope.parent.id), unexplained)
    for folder_id, reason in zip(unexplained, reasons, strict=True):
        if reason:
            folder, record = missing[folder_id], memory.folders.get(folder_id)
            name = record.name if record else folder
            memory.departed[folder_id] = DepartedFolder(
                name=name, folder=folder, reason=reason, noticed_at=now
            )
            fields = {"code": "folder_departed", "folder": folder}
            log.info('"%s" has left (%s). Its last batch stands.', name, reason, extra={"fields": fields})


def _reason(drive: Drive, folder_id: str, parent_id: str) -> DepartureReason | None:
    """Ask Drive why a folder is missing. None if it is still in the parent, or if Drive cannot say now."""
    if folder_id == parent_id:
        return "loose_files_off"
    try:
        folder = drive.item(folder_id)
    except ExtractorError:
        return None
    if not folder:
        return "deleted_or_unshared"
    if folder.trashed:
        return "trashed"
    return None if parent_id in folder.parents else "moved"
