"""Decisions and rules. Each has a page that shows its dry run, and a form there that carries it out."""

from collections.abc import Sequence
from functools import partial

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug import Response

from extractor.base.errors import ConflictError
from extractor.console.pages.visit import FileVisit
from extractor.console.state import Done, console
from extractor.console.work import ReportStep
from extractor.flow.changes import TableChange
from extractor.flow.decide import DecisionReply
from extractor.interface.pipeline import Pipeline
from extractor.interface.review.files import Choice, KnownFile
from extractor.interface.review.rule_drafts import save_rules

pages = Blueprint("settling", __name__)

_DECISION = "/files/<drive_id>/<any(accept, ignore, ignore_rows):choice>"
_DONE = {"accept": "is accepted", "ignore": "is ignored", "ignore_rows": "no longer counts"}


@pages.get(_DECISION)
def decision(drive_id: str, choice: Choice) -> str:
    visit, is_undo = FileVisit(drive_id), "undo" in request.args
    known = visit.known
    dry_run = partial(_decide, console().pipeline, known, choice, undo=is_undo, dry_run=True)
    key = ("decision", known.version, choice, is_undo)
    reply = console().fresh(key, "Working out what would change", lambda _: dry_run())
    return render_template(
        "decision.html", visit=visit, known=known, choice=choice, is_undo=is_undo, reply=reply
    )


@pages.post(_DECISION)
def decide(drive_id: str, choice: Choice) -> ResponseReturnValue:
    visit, pipeline, is_undo = FileVisit(drive_id), console().pipeline, "undo" in request.args
    known, back = visit.known, visit.url()
    md5, why = request.form["md5"], request.form.get("why", "").strip() or None

    def work(_: ReportStep) -> Done:
        reply = _decide(pipeline, known, choice, undo=is_undo, md5=md5, why=why)
        what = "The decision is undone." if is_undo else f"{known.file.drive_path} {_DONE[choice]}."
        if reply.warehouse_failures:
            dataset, failure = next(iter(reply.warehouse_failures.items()))
            return Done(f"{what} BigQuery's table {dataset} is behind: {failure.message}", "warn", back)
        return Done(f"{what} {_in_words(reply.tables)}", url=back)

    return _follow(console().act("Bringing the tables up to date", work))


def _decide(pipeline: Pipeline, known: KnownFile, choice: Choice, **details: object) -> DecisionReply:
    decide = pipeline.accept if choice == "accept" else partial(pipeline.ignore, rows=choice == "ignore_rows")
    return decide(known.folder, known.file.drive_id, **details)  # type: ignore[arg-type]


def _in_words(changes: Sequence[TableChange]) -> str:
    sentences = [f"{each.dataset} now has {each.rows_after:,} rows." for each in changes[:3]]
    return " ".join(sentences) or "The tables are as they were."


@pages.get("/files/<drive_id>/rule")
def rule(drive_id: str) -> str:
    visit = FileVisit(drive_id)
    draft = visit.draft()
    key = ("dry run", draft.after)
    preview = console().cached(key, "Doing a dry run with the new rule", lambda _: draft.pipeline.preview())
    return render_template(
        "rule.html",
        visit=visit,
        known=visit.known,
        draft=draft,
        preview=preview,
        is_deployed=console().is_deployed(),
    )


@pages.post("/files/<drive_id>/rule")
def save_rule(drive_id: str) -> ResponseReturnValue:
    visit, workspace = FileVisit(drive_id), console().workspace
    draft, back = visit.draft(), visit.url()
    if draft.digest != request.form["digest"]:
        raise ConflictError(
            "rules_changed", "The rules have changed since that dry run. Go back for a new one."
        )
    is_deployed = workspace.is_deployed()
    save_rules(workspace, draft)
    if is_deployed:
        return redirect(visit.url(".deploy"))

    def work(_: ReportStep) -> Done:
        workspace.pipeline.process()
        return Done(f"The rule is saved in {workspace.rules_path}, and the tables follow it.", url=back)

    return _follow(console().act("Reading the files under the new rule", work))


@pages.get("/files/<drive_id>/deploy")
def deploy(drive_id: str) -> str:
    visit = FileVisit(drive_id)
    return render_template("deploy.html", visit=visit, known=visit.known)


def _follow(position: int) -> Response:
    return redirect(url_for("overview.action", position=position))
