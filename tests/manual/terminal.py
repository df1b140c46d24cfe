"""A user's terminal: a directory, an environment, and the command lines typed there."""

import multiprocessing
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from extractor.sandbox.functions import isolated_environment

# Most of a short command's time goes into imports. So each is forked from a process that has done those.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *("pytest", "typer", "rich.console", "rich.table", "duckdb", "openpyxl", "pyarrow.dataset"),
        *("extractor.flow.process", "extractor.monitor.tick", "extractor.status.summary"),
        *("extractor.parse.worker", "extractor.tables.local", "extractor.warehouse.query"),
    ]
)


@dataclass(frozen=True)
class Outcome:
    code: int
    screen: str
    """Standard output and standard error together."""


class Terminal:
    """`drive-extractor` runs in a process of its own, through its real entry point. The rest goes to `sh`."""

    def __init__(self, directory):
        self.directory = directory
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._env = isolated_environment({"PATH": path, "COLUMNS": "120"})
        self._sandboxes = []

    def write(self, path, content):
        target = self.directory / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else content.encode())

    def run(self, line):
        words = shlex.split(line, comments=True)
        if words[0] == "export":
            self._env |= dict(word.split("=", 1) for word in words[1:])
            return Outcome(0, "")
        assigned = [*takewhile(re.compile(r"[A-Z_]+=").match, words)]
        program, *arguments = words[len(assigned) :]
        if program == "drive-extractor":
            return self._run_command(arguments, self._env | dict(word.split("=", 1) for word in assigned))
        done = subprocess.run(
            ["sh", "-c", line], cwd=self.directory, env=self._env, capture_output=True, text=True
        )
        return Outcome(done.returncode, done.stdout + done.stderr)

    def close(self):
        for process in self._sandboxes:
            process.terminate()
            process.join()

    def _run_command(self, arguments, env):
        """A command that ends in `&` is a sandbox, which is left running once it has said that it is up."""
        stays = arguments[-1] == "&"
        with tempfile.NamedTemporaryFile() as file:
            screen = Path(file.name)
            process = _FORKS.Process(
                target=_command, args=(arguments[:-1] if stays else arguments, env, self.directory, screen)
            )
            process.start()
            if stays:
                self._sandboxes.append(process)
                while process.is_alive() and "Ctrl-C stops" not in screen.read_text():
                    time.sleep(0.02)
            else:
                process.join()
            return Outcome(process.exitcode or 0, screen.read_text())


def _command(arguments, env, directory, screen):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(directory)
    descriptor = os.open(screen, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(descriptor, stream.fileno())
    sys.argv = ["drive-extractor", *arguments]

    from extractor.cli.app import main

    main()
