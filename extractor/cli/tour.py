"""The demo: the sandbox, three functions under functions-framework, and a look at each step."""

import io
import json
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import pyarrow.parquet as pq
import urllib3
from rich.filesize import decimal

from extractor.base.errors import ExtractorError
from extractor.cli.terminal import out, plain, table
from extractor.sandbox import Sandbox
from extractor.sandbox.drive.items import Item
from extractor.sandbox.functions import serve_function
from extractor.sandbox.sample import FOLDER, add_sample
from extractor.sandbox.server import ARCHIVAL_BUCKET, PIPELINE_BUCKET
from extractor.store import layout
from extractor.store.manifest import Manifest
from extractor.tables.arrays import as_text

SHOWN_ROWS = 4


def tour() -> None:
    with Sandbox() as box, ExitStack() as functions:
        _step(f"1. Someone has dropped files into the Drive folder {FOLDER}")
        for path in _paths(add_sample(box.drive)):
            out.print(plain(f"  {path}"))
        url = _deploy(box, functions)

        _step("2. extract mirrors it into both buckets, and writes the marker last")
        reply = _call(url, expected="success")
        _show_buckets(box)

        _step("3. The manifest accounts for every item")
        _show_manifest(box, reply)

        _step("4. A second call finds the marker, and does nothing")
        _call(url, expected="skipped")

        _step("5. The marker's notification has started preprocess and parse")
        _show_tables(box)
    out.print("All of this ran on 127.0.0.1, and nothing is kept.")
    out.print("Try your own files: `drive-extractor schema FILE`, or `drive-extractor sandbox DIR`.")


def _step(title: str) -> None:
    out.print()
    out.print(plain(title, "bold cyan"))


def _paths(folder: Item, prefix: str = "") -> Iterator[str]:
    for item in folder.children.values():
        if item.is_folder:
            yield from _paths(item, f"{prefix}{item.name}/")
        else:
            kind = item.mime_type.partition("vnd.google-apps.")[2]
            yield prefix + item.name + (f"  (a Google {kind})" if kind else "")


def _deploy(box: Sandbox, functions: ExitStack) -> str:
    """Wired as Terraform wires them. Returns the address of `extract`."""
    topics = {target: box.pubsub.create_topic(target) for target in ("preprocess", "parse")}
    env = box.env() | {"PARSE_TOPIC": topics["parse"]}
    box.storage.notify(ARCHIVAL_BUCKET, topics["preprocess"], prefix=layout.STATUS)
    for target, topic in topics.items():
        box.pubsub.subscribe(topic, functions.enter_context(serve_function(target, env)).url)
    return functions.enter_context(serve_function("extract", env)).url


def _call(url: str, expected: str) -> dict[str, Any]:
    body = json.dumps({"target_child_folder": FOLDER})
    out.print(plain(f"  $ curl {url} -d '{body}'", "dim"), soft_wrap=True)
    response = urllib3.request("POST", url, body=body, timeout=120)
    reply: dict[str, Any] = response.json()
    if reply["status"] != expected:
        raise ExtractorError("demo_failed", f"extract should have answered {expected}, but gave: {reply}")
    detail = reply.get("message") or f"{reply['counts']['files']} files, {reply['counts']['skipped']} skipped"
    out.print(plain(f"  {response.status} {reply['status']}", "bold green"), plain(detail), soft_wrap=True)
    return reply


def _show_buckets(box: Sandbox) -> None:
    rows = table("Objects, in the order written", "Size", right=("Size",))
    for _, bucket, name, _ in list(box.storage.history):
        if (bucket == ARCHIVAL_BUCKET or name.startswith(layout.raw(FOLDER))) and (
            stored := box.storage.get(bucket, name)
        ):
            rows.add_row(plain(f"gs://{bucket}/{name}"), decimal(stored.size))
    out.print(rows)


def _show_manifest(box: Sandbox, reply: dict[str, Any]) -> None:
    name = layout.manifest(FOLDER, reply["execution_id"])
    manifest = Manifest.from_bytes(box.storage.read(ARCHIVAL_BUCKET, name), name)
    rows = table("Item", "Status", "MD5, or why it was skipped")
    for file in manifest.files:
        rows.add_row(plain(file.path), file.status, file.md5)
    for each in manifest.skipped:
        rows.add_row(plain(each.drive_path), "skipped", each.reason, style="dim")
    out.print(rows)


def _show_tables(box: Sandbox) -> None:
    box.pubsub.wait_until_idle(120)
    if not box.storage.get(PIPELINE_BUCKET, layout.parsed_marker(FOLDER)):
        raise ExtractorError(
            "demo_failed", "The sample was not parsed. Run `make test` to see what is wrong."
        )
    for name in box.storage.names(PIPELINE_BUCKET, "parsed/"):
        dataset, content = (
            name.split("/")[1],
            pq.read_table(io.BytesIO(box.storage.read(PIPELINE_BUCKET, name))),
        )
        types = {
            each["name"]: each["type"]
            for each in json.loads(box.storage.read(PIPELINE_BUCKET, layout.schema(dataset)))
        }
        rows = table(*content.column_names, title=f"  {dataset}: {content.num_rows:,} rows")
        rows.add_row(*(plain(types[column], "cyan") for column in content.column_names))
        columns = (as_text(column.combine_chunks()).to_pylist() for column in content[:SHOWN_ROWS].columns)
        for row in zip(*columns, strict=True):
            rows.add_row(*(plain("null", "dim") if value is None else plain(value) for value in row))
        out.print(rows)
