"""Every object name in both buckets, and how Drive's names become legal ones."""

import hashlib
import re
import secrets
from datetime import UTC, datetime
from urllib.parse import quote

MAX_NAME_BYTES = 1024
MAX_FOLDER_BYTES = 255

RAW = "raw/"
STATUS = "status/"
FOLDERS = "folders/"
MANIFESTS = "manifests/"
SUPERSEDED = "superseded/"
ERASURES = "erasures/"
VERDICTS = "verdicts/"
DECISIONS = "decisions/"
LEASES = "state/leases/"
STAGED = "state/staged/"
SESSIONS = "state/sessions/"
VIEWS = "tables/"
SCHEMAS = "schemas/"
PARSED = "parsed/"
OUTPUTS = "outputs/"
REJECTED = "rejected/"
REPORTS = "reports/"
WORK = "work/"
RESULT_SUFFIX = ".json"
PREPARED = "prepared/"
ROUNDS = "rounds/"
CATALOG = "catalog/catalog.jsonl.gz"
EXPOSED = "catalog/exposed"
COMMIT_LEASE = "catalog/lease"
OLD_SCHEMAS = "status/.schemas/"
"""Where format version 1 kept the earlier schemas of each dataset."""
MONITOR = "state/monitor/memory.json"
STOPS = "state/stops/"
STOPPED_TICK = f"{STOPS}monitor"
NOTICES = "state/notices/ledger.json"

_ILLEGAL = re.compile("[/\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_EXTENSIONS = re.compile(r"(?<=[^/])(\.([A-Za-z][A-Za-z0-9]{0,7}|7z)){1,3}\Z")
_HIVE_ESCAPED = re.compile(r"""["#%'*/:=?\\{}\[\]^]|^(?=(?i:null|__HIVE_DEFAULT_PARTITION__)$).""")
_MARKER = re.compile(r"status/([^/]+)/\.success")


def segment(name: str) -> str:
    """A Drive name as one level of a path. Only what a path cannot hold is percent-encoded."""
    if name in ("", ".", ".."):
        return name.replace(".", "%2E") or "%00"
    return _ILLEGAL.sub(lambda match: quote(match[0], safe="", errors="surrogatepass"), name)


def split_extensions(path: str) -> tuple[str, str]:
    """Split `orders.csv.gz` into `orders` and `.csv.gz`."""
    match = _EXTENSIONS.search(path)
    return (path[: match.start()], match[0]) if match else (path, "")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def fit(name: str, limit: int = MAX_NAME_BYTES, tag: str = "") -> str:
    """Make a name of at most `limit` bytes, with `tag` before its extensions.

    If it is too long, its stem is cut, and a hash of the whole name keeps it apart from others.
    """
    if not tag and len(name.encode()) <= limit:
        return name
    stem, extensions = split_extensions(name)
    tail = tag + extensions
    if len((stem + tail).encode()) <= limit:
        return stem + tail
    tail = f"~{digest(name)}{tail}"
    return stem.encode()[: limit - len(tail.encode())].decode(errors="ignore") + tail


def folder_name(drive_name: str) -> str:
    """The stored name that a folder of this name gets at its first run."""
    return fit(segment(drive_name), MAX_FOLDER_BYTES)


def path_limit(folder: str) -> int:
    """How many bytes an object's name has left for a file's stored path."""
    return MAX_NAME_BYTES - len(raw(folder).encode())


def raw(folder: str, path: str = "") -> str:
    return f"{RAW}{folder}/{path}"


def manifests(folder: str) -> str:
    return f"{MANIFESTS}{folder}/"


def manifest(folder: str, execution_id: str) -> str:
    return f"{manifests(folder)}{execution_id}.json"


def marker(folder: str) -> str:
    return f"{STATUS}{folder}/.success"


def marked_folder(name: str) -> str | None:
    """The folder whose marker this object is, if it is one."""
    match = _MARKER.fullmatch(name)
    return match[1] if match else None


def parsed_marker(folder: str) -> str:
    return f"{STATUS}{folder}/.parsed"


def binding(drive_id: str) -> str:
    """Holds the stored name of the Drive folder with this ID."""
    return f"{FOLDERS}{drive_id}"


def superseded(folder: str, path: str, generation: int) -> str:
    return fit(f"{SUPERSEDED}{folder}/{generation}/{path}")


def erasure(erasure_id: str) -> str:
    return f"{ERASURES}{erasure_id}.json"


def verdicts(time: datetime, version: int) -> str:
    """The record of one commit. These names sort in the order of the commits."""
    return f"{VERDICTS}{time.astimezone(UTC):%Y%m%dT%H%M%S%f}-{version}.jsonl.gz"


def decisions(drive_id: str = "") -> str:
    """Holds the decisions about one file, or about all."""
    return f"{DECISIONS}{drive_id}/" if drive_id else DECISIONS


def decision(drive_id: str, decision_id: str) -> str:
    return f"{decisions(drive_id)}{decision_id}.json"


def lease(folder: str) -> str:
    return f"{LEASES}{folder}"


def stopped_run(folder: str) -> str:
    return f"{STOPS}folders/{folder}"


def staged(folder: str, path: str | None = None) -> str:
    """Where a replacement waits for its swap. Without `path`, the prefix for the whole folder."""
    return f"{STAGED}{folder}/{digest(path) if path else ''}"


def staged_folder(name: str) -> str:
    """The folder that a staged object belongs to."""
    return name.removeprefix(STAGED).partition("/")[0]


def session(folder: str, path: str | None = None) -> str:
    """Holds the position of a file's unfinished upload or copy. Without `path`, the folder's prefix."""
    return f"{SESSIONS}{folder}/{digest(path) if path else ''}"


def comparison(folder: str, drive_id: str = "") -> str:
    """Holds the outcome of comparing a Sheet or a Doc with its committed export."""
    return f"state/exports/{folder}/{drive_id}"


def probe(probe_id: str) -> str:
    """What `doctor` writes and deletes again. It lies where leftovers expire."""
    return f"state/sessions/.doctor-{probe_id}"


def share(folder: str, share_id: str = "") -> str:
    return f"state/shares/{folder}/{share_id}"


def announced_marker(folder: str) -> str:
    return f"{STATUS}{folder}/.announced"


def reports(folder: str) -> str:
    return f"{REPORTS}{folder}/"


def report(folder: str, path: str) -> str:
    return fit(f"{reports(folder)}{path}.json")


def batch_report(folder: str) -> str:
    return f"{reports(folder)}.batch"


def spool(folder: str, token: str = "") -> str:
    """An unwrapped layer that is too big for memory and must be read out of order."""
    return f"{PREPARED}{folder}/{token}"


def work(folder: str, revision: int | None = None) -> str:
    """Holds the results of a folder's jobs, and a mark for each try at one."""
    return f"{WORK}{folder}/" + ("" if revision is None else f"{revision}-")


def result(folder: str, revision: int, job_id: str) -> str:
    return f"{work(folder, revision)}{job_id}{RESULT_SUFFIX}"


def progress(result: str) -> str:
    return f"{result}.progress"


def attempt(result: str, number: int) -> str:
    return f"{result}.try-{number}"


def attempted(name: str) -> str | None:
    """The result that this object marks a try at, if it is such a mark."""
    return name.rpartition(".try-")[0] if re.search(r"\.try-\d+\Z", name) else None


def round_mark(round_id: str, number: int | None = None) -> str:
    return f"{ROUNDS}{round_id}/{'' if number is None else number}"


def view(dataset: str) -> str:
    return f"{VIEWS}{dataset}.json"


def warehouse_progress(dataset: str = "") -> str:
    return f"warehouse/progress/{dataset}"


def warehouse_scratch(dataset: str = "", name: str = "") -> str:
    """An object that is loaded into BigQuery, named `<turn>/<file>`. Without names, the prefix of all."""
    directory = f"{dataset}/" if dataset else ""
    return f"warehouse/scratch/{directory}{name}"


def scratch_owner(name: str) -> tuple[str, int]:
    """The dataset and the turn that one of BigQuery's scratch objects was written for."""
    dataset, turn, _ = name.removeprefix(warehouse_scratch()).split("/")
    return dataset, int(turn)


def schema(dataset: str) -> str:
    return f"{SCHEMAS}{dataset}.json"


def folder_of(name: str) -> str:
    """The folder that an output, a report or a result belongs to."""
    return name.split("/")[1]


def outputs(folder: str) -> str:
    return f"{OUTPUTS}{folder}/"


def rejected(folder: str) -> str:
    return f"{REJECTED}{folder}/"


def fresh_stem(path: str) -> str:
    """The start of an output's name: a hint at its file, and a token that no other output ever has."""
    return f"{_outline(path)}-{secrets.token_hex(8)}"


def parsed(dataset: str) -> str:
    return f"{PARSED}{dataset}/"


def parsed_copy(dataset: str, folder: str, output: str) -> str:
    """Where glob readers find an output."""
    return fit(f"{parsed(dataset)}batch={partition_value(folder)}/{output.removeprefix(outputs(folder))}")


def partition_value(folder: str) -> str:
    """A folder's name, percent-encoded as Hive does it, and so that no engine takes it for null."""
    return _HIVE_ESCAPED.sub(lambda match: f"%{ord(match[0]):02X}", folder)


def _outline(path: str) -> str:
    """Enough of a file's name to know it by, with nothing that a glob or a query engine would trip on."""
    stem = split_extensions(path.rpartition("/")[2])[0]
    return re.sub(r"[^A-Za-z0-9-]+", "_", stem)[:60].strip("_-") or "file"
