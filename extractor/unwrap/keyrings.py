"""Temporary gpg keyrings, which a process keeps from one file to the next.

Starting gpg's agent, importing a key and unlocking it take far longer than decrypting a small file. A keyring
serves one file at a time, and only files with the same secrets, as its agent remembers the passphrase.
"""

import atexit
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from extractor.base.errors import SettingsError

_OPTIONS = ["--batch", "--no-tty", "--no-options", "--disable-dirmngr", "--pinentry-mode", "loopback"]
_OPTIONS += ["--no-random-seed-file", "--trust-model", "always"]
# The agent would spend a second tuning a key protection that is thrown away with the keyring.
_AGENT_OPTIONS = "s2k-count 65536\ndisable-scdaemon\n"
# Its input ends when this process does, even if that is killed. The agent ends once its home is gone.
_REMOVE_AT_END_OF_INPUT = 'read -r _; rm -rf -- "$0"'


class Keyring:
    """A gpg home directory of its own, which a shell removes when this process ends, however it ends."""

    def __init__(self, program: str, private_key: str | None) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="gpg-"))
        self._remover = subprocess.Popen(
            ["/bin/sh", "-c", _REMOVE_AT_END_OF_INPUT, self.home],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath + os.pathsep + os.environ.get("PATH", "")},
            start_new_session=True,
        )
        self.command = [program, "--homedir", str(self.home), *_OPTIONS]
        if private_key:
            self._import(private_key)
        else:
            self.command.append("--no-autostart")

    def _import(self, private_key: str) -> None:
        (self.home / "gpg-agent.conf").write_text(_AGENT_OPTIONS)
        result = subprocess.run(
            [*self.command, "--status-fd", "1", "--import"],
            input=private_key.encode(),
            capture_output=True,
            env=environment(),
        )
        if b"IMPORT_OK 17" not in result.stdout:
            self.remove()
            raise SettingsError(
                "bad_private_key",
                "GPG_PRIVATE_KEY, or the rule's own key, holds no private key that gpg can import. "
                "Set it to the whole output of `gpg --export-secret-keys --armor`, line breaks included.",
            )

    def remove(self) -> None:
        self._remover.communicate(b"\n")


_idle: dict[tuple[str, str | None, str | None], list[Keyring]] = defaultdict(list)
os.register_at_fork(after_in_child=_idle.clear)


@contextmanager
def borrowed_keyring(program: str, private_key: str | None, passphrase: str | None) -> Iterator[Keyring]:
    """A keyring that holds the key. After a failure it is not used again, in case it was the cause."""
    idle, keyring = _idle[program, private_key, passphrase], None
    with suppress(IndexError):
        keyring = idle.pop()
    if keyring and not (keyring.home / "status").exists():  # Systems clear old files out of /tmp.
        keyring.remove()
        keyring = None
    keyring = keyring or Keyring(program, private_key)
    try:
        yield keyring
    except GeneratorExit:  # The caller has read enough.
        idle.append(keyring)
        raise
    except BaseException:
        keyring.remove()
        raise
    idle.append(keyring)


@atexit.register
def _remove_all() -> None:
    for keyrings in _idle.values():
        while keyrings:
            keyrings.pop().remove()


def environment() -> dict[str, str]:
    """What gpg runs in: none of our secrets, and messages in English."""
    return {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
