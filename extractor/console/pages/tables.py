"""The tables, the SQL box, and the way from a row back to its file."""

from tempfile import TemporaryFile
from typing import get_args

from flask import Blueprint, abort, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from extractor.base.errors import ExtractorError, NotFoundError
from extractor.console.pages.arrivals import deliveries
from extractor.console.pages.paging import Paged
from extractor.console.state import console
from extractor.interface.review.files import origins_of_row
from extractor.interface.review.sql import MAX_ROWS, DownloadFormat, QueryResult, all_of, select, write_table
from extractor.interface.review.text_columns import TextColumn, find_text_columns
from extractor.warehouse.summary import TableSummary

pages = Blueprint("tables", __name__)

TABLES_ON_A_PAGE = 100
SAMPLE_ROWS = 20
DELIVERIES_CHARTED = 60


@pages.get("/tables")
def listing() -> str:
    return render_template("tables.html", tables=Paged.of(_tables(), TABLES_ON_A_PAGE), held=_held_datasets())


@pages.get("/tables/<dataset>")
def table(dataset: str) -> str:
    summary = _table(dataset)
    own = [each for each in deliveries() if each.dataset == dataset]
    sample, error = _rows(all_of(dataset), SAMPLE_ROWS) if summary.columns else (None, None)
    return render_template(
        "table.html",
        table=summary,
        deliveries=own[-DELIVERIES_CHARTED:],
        held=[each for each in own if each.state == "held"],
        text_columns=[each for each in text_columns() if each.dataset == dataset],
        sample=sample,
        error=error,
        sql=all_of(dataset),
    )


@pages.get("/tables/<dataset>/rows.<format>")
def download(dataset: str, format: DownloadFormat) -> ResponseReturnValue:
    if format not in get_args(DownloadFormat):
        abort(404)
    # It is written whole first, so that a failure cannot leave a short file that looks complete.
    output = TemporaryFile()  # noqa: SIM115
    write_table(console().pipeline.cloud, dataset, format, output)
    output.seek(0)
    return send_file(output, as_attachment=True, download_name=f"{dataset}.{format}")


@pages.get("/sql")
def sql() -> str:
    text, catalog = request.args.get("sql", "").strip(), console().catalog()
    result, error = _rows(text) if text else (None, None)
    queries = {name: all_of(name) for name, each in sorted(catalog.datasets.items()) if each.columns}
    return render_template("sql.html", sql=text, result=result, error=error, queries=queries)


@pages.get("/row")
def row() -> ResponseReturnValue:
    folder, path = request.args["folder"], request.args["path"]
    origins = origins_of_row(console().catalog(), folder, path)
    if not origins:
        raise NotFoundError("no_such_row", f"No rows of {folder}/{path} are in a table now.")
    if len(origins) > 1:
        return redirect(url_for("arrivals.folders", folder=folder, q=origins[0].known.file.drive_path))
    [origin] = origins
    file = origin.known.file
    place = {"member": origin.member or None, "tab": request.args.get("tab"), "row": request.args.get("row")}
    version = None if origin.md5 == file.md5 else origin.md5
    return redirect(url_for("file.grid", drive_id=file.drive_id, folder=folder, version=version, **place))  # type: ignore[arg-type]


def text_columns() -> list[TextColumn]:
    cloud, catalog = console().pipeline.cloud, console().catalog()
    return console().fresh("text columns", "Reading the reports", lambda _: find_text_columns(cloud, catalog))


def _tables() -> list[TableSummary]:
    pipeline = console().pipeline
    return console().fresh("tables", "Listing the tables", lambda _: pipeline.tables())


def _table(dataset: str) -> TableSummary:
    pipeline = console().pipeline
    return console().fresh(("table", dataset), "Reading the table", lambda _: pipeline.tables(dataset)[0])


def _held_datasets() -> set[str]:
    return {each.dataset for each in deliveries() if each.state == "held"}


def _rows(text: str, most_rows: int = MAX_ROWS) -> tuple[QueryResult | None, str | None]:
    """A query's result, or else what is wrong with it."""
    cloud = console().pipeline.cloud
    key = ("sql", text, most_rows)
    try:
        return console().fresh(key, "Running the query", lambda _: select(cloud, text, most_rows)), None
    except ExtractorError as error:
        return None, error.message
