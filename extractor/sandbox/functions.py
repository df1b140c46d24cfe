"""Runs a function the way Cloud Run does: in a functions-framework process of its own."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from extractor.base.errors import SettingsError
from extractor.sandbox.listeners import HOST

DEFAULT_SOURCE = Path(__file__).parent.parent / "functions.py"
_START_SECONDS = 60
# Nothing else is inherited, so that a user's real settings and credentials stay out of the sandbox.
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "PYTHONPATH", "LD_LIBRARY_PATH")


@dataclass
class Function:
    """A function that is being served."""

    url: str
    log: Path
    process: subprocess.Popen[bytes]

    @property
    def pid(self) -> int:
        """The process group's leader; requests are served by its child."""
        return self.process.pid

    def send_signal(self, number: int) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        self.process.wait()


def isolated_environment(env: Mapping[str, str]) -> dict[str, str]:
    """`env`, with only those of this process's variables that a program needs to start."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return {**inherited, "NO_GCE_CHECK": "true", "PYTHONUNBUFFERED": "1", **env}


@contextmanager
def serve_function(
    target: str,
    env: Mapping[str, str],
    source: Path | str = DEFAULT_SOURCE,
    log: Path | str | None = None,
    port: int | None = None,
) -> Iterator[Function]:
    """Serve one function until the `with` ends.

    The process starts in an empty directory, so that no .env or extractor.toml is read by chance.
    """
    port = port or free_port()
    command = [sys.executable, "-m", "functions_framework", "--target", target]
    command += ["--source", str(Path(source).resolve()), "--host", HOST, "--port", str(port)]
    with tempfile.TemporaryDirectory() as directory:
        log = Path(log or Path(directory, "function.log"))
        with log.open("ab") as output:
            process = subprocess.Popen(
                command,
                env=isolated_environment(env),
                cwd=directory,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        function = Function(f"http://{HOST}:{port}", log, process)
        try:
            _wait_until_listening(function, port)
            yield function
        finally:
            function.kill()


def free_port() -> int:
    """Find a port for a process that is about to start.

    A connection to it is closed from the server's side. That leaves the port in TIME_WAIT, so the system
    gives it to no other process meanwhile.
    """
    with socket.create_server((HOST, 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return int(probe.getsockname()[1])


def _wait_until_listening(function: Function, port: int) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while function.process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
            return
        time.sleep(0.02)
    output = function.log.read_text(errors="replace")[-4000:]
    raise SettingsError("function_not_started", f"The function did not start. It wrote:\n{output}")
