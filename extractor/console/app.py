"""The Flask application, its error pages and its server."""

import logging
import socket
from dataclasses import dataclass

from flask import Flask, render_template
from flask.typing import ResponseReturnValue
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from extractor.base.errors import ExtractorError, SettingsError
from extractor.cloud.drive_items import file_link
from extractor.console import wording
from extractor.console.guard import HOST, Guard
from extractor.console.pages import arrivals, file, mail, overview, settling, tables
from extractor.console.state import Console
from extractor.console.work import StillWorkingError

_STILL_WORKING = 202
_TITLES = {401: "This page needs its token", 404: "There is no such page", 500: "The console has failed"}
_ADVICE = {404: "The address may be mistyped, or out of date.", 500: "Its terminal has the details."}


@dataclass(frozen=True)
class Site:
    """A console that is ready to be served."""

    server: BaseWSGIServer
    address: str
    """The URL to open, with its token."""


def create_app(console: Console, port: int) -> tuple[Flask, str]:
    """The application for a port of loopback, and the token that opens it."""
    app = Flask(__name__)
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.extensions["console"] = console
    app.jinja_env.filters.update(wording.FILTERS)
    app.jinja_env.globals.update(
        console=console,
        drive_link=file_link,
        TYPE_NAMES=wording.TYPE_NAMES,
        LEFT_OUT=wording.LEFT_OUT,
        STATES=wording.STATES,
        DECIDED=wording.DECIDED,
        ADDED_COLUMNS=wording.ADDED_COLUMNS,
    )
    guard = Guard(app, port)
    for module in (overview, file, settling, arrivals, tables, mail):
        app.register_blueprint(module.pages)
    app.register_error_handler(StillWorkingError, _show_progress)
    app.register_error_handler(ExtractorError, _show_error)
    app.register_error_handler(HTTPException, _show_refusal)
    return app, guard.token


def open_site(console: Console, port: int = 0) -> Site:
    """Listen on loopback. Port 0 takes a free one."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # Its log of requests would have the token.
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        message = f"The console cannot listen on port {port}: {error.strerror}. Choose another --port."
        raise SettingsError("port_taken", message) from None
    with listener:
        port = listener.getsockname()[1]
        app, token = create_app(console, port)
        server = make_server(HOST, port, app, threaded=True, fd=listener.fileno())
    return Site(server, f"http://{HOST}:{port}/?token={token}")


def _show_progress(waiting: StillWorkingError) -> ResponseReturnValue:
    return render_template("working.html", task=waiting.task), _STILL_WORKING


def _show_error(error: ExtractorError) -> ResponseReturnValue:
    page = render_template("error.html", title="That did not work", message=error.message, code=error.code)
    return page, error.http_status


def _show_refusal(error: HTTPException) -> ResponseReturnValue:
    """Render a refusal. Its reader may be a stranger, so the page shows nothing of the console."""
    status = error.code or 500
    message = _ADVICE.get(status, error.description)
    return render_template("refusal.html", title=_TITLES.get(status, error.name), message=message), status
