"""`drive-extractor ui`: the console, on the configured buckets, on a directory, or on the demo's sample."""

import fcntl
import os
import signal
import tempfile
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from extractor.base.errors import SettingsError
from extractor.base.threads import in_background
from extractor.cli.terminal import hide_outcome_logs, out, plain

if TYPE_CHECKING:
    from extractor.console.state import Console

PortOption = Annotated[int, typer.Option(min=0, max=65535, help="The console's port. 0 takes a free one.")]
OpenOption = Annotated[bool, typer.Option("--open/--no-open", help="Whether to open a browser.")]

LOOSE_FILES = "top level"
"""The folder that the files directly in a directory are shown in."""


def ui(
    directory: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, help="Work on these local files, and not on Drive."),
    ] = None,
    buckets: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="With a directory: keep its tables and decisions here."),
    ] = None,
    port: PortOption = 0,
    open_browser: OpenOption = True,
) -> None:
    """Look at files and tables in a browser, and settle what is held."""
    from extractor.console.state import Console
    from extractor.interface.review.workspace import Workspace

    if directory:
        with directory_console(directory, buckets) as console:
            serve(console, port, open_browser=open_browser)
        return
    if buckets:
        raise SettingsError("bad_request", "--buckets goes with a directory.")
    try:
        workspace = Workspace()
    except SettingsError as error:
        advice = "To work on local files with no set-up, run `drive-extractor ui DIRECTORY`."
        raise SettingsError(error.code, f"{error.message} {advice}") from None
    serve(Console(workspace), port, open_browser=open_browser)


def serve(console: "Console", port: int, *, open_browser: bool) -> None:
    """Serve until Ctrl-C."""
    from extractor.console.app import open_site

    hide_outcome_logs()
    site = open_site(console, port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with site.server, suppress(KeyboardInterrupt):
        out.print(plain("The console is at"), plain(site.address, "bold"), soft_wrap=True)
        out.print(plain("Ctrl-C stops it.", "dim"))
        if open_browser:
            in_background(lambda: webbrowser.open(site.address))
        site.server.serve_forever()
    if console.is_acting:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        out.print(plain("Finishing what has begun. Another Ctrl-C stops at once, and loses nothing."))
        console.finish_actions()


@contextmanager
def directory_console(directory: Path, buckets: Path | None) -> Iterator["Console"]:
    """A console on a sandbox whose Drive is a directory. It has begun to read the files."""
    from extractor.config.file import DEFAULT_PATH
    from extractor.console.state import Console
    from extractor.interface.review.workspace import Workspace
    from extractor.sandbox import Sandbox

    directory = directory.resolve()
    buckets = (buckets or _usual_buckets(directory)).resolve()
    if buckets.is_relative_to(directory):
        raise SettingsError(
            "buckets_in_drive", f"{buckets} would be read too. Put --buckets outside DIRECTORY."
        )
    with _held_alone(buckets), Sandbox(directory, buckets) as box:
        workspace = Workspace.apart_from_any_deployment(
            **box.env(), loose_files_folder=LOOSE_FILES, also_excluded=[DEFAULT_PATH.name]
        )
        workspace.drop_leases()
        console = Console(workspace, directory=directory)
        out.print(plain(f"Your files are only read. Copies and tables are kept in {buckets}"), soft_wrap=True)
        console.sync()
        yield console


def _usual_buckets(directory: Path) -> Path:
    """Return the directory's own place for buckets, so that decisions last from one run to the next."""
    from extractor.store.layout import digest

    return Path(typer.get_app_dir("drive-extractor"), f"{directory.name}-{digest(ascii(str(directory)))[:8]}")


@contextmanager
def _held_alone(buckets: Path) -> Iterator[None]:
    """Lock the buckets, since two sandboxes on them would overwrite each other's objects."""
    try:
        buckets.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(buckets, os.O_RDONLY)
    except OSError as error:
        raise SettingsError(
            "local_file", f"Cannot use {buckets}: {error.strerror}. Give --buckets."
        ) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SettingsError(
                "in_use", "Another console is open on this directory. Use that one."
            ) from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def demo_console() -> Iterator["Console"]:
    """A console on a sample that has something to settle. Nothing of it is kept."""
    from extractor.console.state import Console
    from extractor.interface.review.workspace import Workspace
    from extractor.sandbox import Sandbox, shops

    with Sandbox() as box, tempfile.TemporaryDirectory(prefix="demo-") as scratch:
        rules = Path(scratch, "extractor.toml")
        rules.write_text(shops.RULES)
        box.open_mailbox()
        workspace = Workspace.apart_from_any_deployment(
            **box.env(), mail_to=[shops.DOMAIN], extractor_config=rules, extractor_env=None
        )
        sample = shops.Shops(box.drive)
        workspace.pipeline.sync()
        sample.make_mistakes()
        workspace.pipeline.sync()
        yield Console(workspace, is_demo=True)
