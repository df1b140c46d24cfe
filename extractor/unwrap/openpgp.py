"""Decrypts OpenPGP messages with the gpg program. No secret is put on a command line."""

import os
import shutil
import subprocess
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO

from extractor.base.errors import DataError, SettingsError
from extractor.unwrap.keyrings import borrowed_keyring, environment
from extractor.unwrap.streams import Chunks, chunks_of

_BAD_PASSPHRASE, _NO_PASSPHRASE, _BAD_SESSION_KEY, _CHECKSUM = 11, 177, 19, 10  # libgpg-error's codes.


def decrypt(chunks: Chunks, path: str, private_key: str | None, passphrase: str | None) -> Chunks:
    """Yield the plain text. gpg releases it as it goes, so this raises only at the end if it was altered."""
    program = shutil.which("gpg")
    if program is None:
        raise SettingsError(
            "gpg_missing",
            f"{path} is encrypted, and the gpg program is not installed. "
            'Install GnuPG; for Cloud Run, see "Encrypted files" in docs/deployment.md.',
        )
    with borrowed_keyring(program, private_key, passphrase) as keyring:
        home = keyring.home
        exit_code = yield from _run(keyring.command, home, chunks, passphrase or "")
        status = [line.split()[1:] for line in (home / "status").read_text(errors="replace").splitlines()]
        if exit_code or ["DECRYPTION_OKAY"] not in status:
            complaints = (home / "log").read_text(errors="replace")
            raise _explain(path, status, complaints, has_secret=bool(private_key or passphrase))


def _run(gpg: list[str], home: Path, chunks: Chunks, passphrase: str) -> Generator[bytes, None, int]:
    """Run gpg over the chunks, yield its output, and return its exit code."""
    secret_out, secret_in = os.pipe()
    with os.fdopen(secret_in, "w", encoding="utf-8") as pipe:
        pipe.write(passphrase.rstrip("\r\n") + "\n")
    for name in ("status", "log"):
        (home / name).write_bytes(b"")  # They hold what gpg said of the last file.
    files = ["--status-file", str(home / "status"), "--logger-file", str(home / "log")]
    command = [
        *gpg,
        *files,
        "--passphrase-fd",
        str(secret_out),
        "--no-symkey-cache",
        "--skip-verify",
        "--decrypt",
    ]
    with (
        os.fdopen(secret_out),
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=[secret_out],
            env=environment(),
        ) as process,
        ThreadPoolExecutor(1) as pool,
    ):
        assert process.stdin and process.stdout
        feeding = pool.submit(_feed, chunks, process.stdin)
        try:
            yield from chunks_of(process.stdout)
            feeding.result()
            return process.wait()
        finally:
            process.kill()


def _feed(chunks: Chunks, pipe: IO[bytes]) -> None:
    with suppress(BrokenPipeError), pipe:  # gpg gave up, and its status says why.
        pipe.writelines(chunks)


def _explain(path: str, status: list[list[str]], complaints: str, *, has_secret: bool) -> DataError:
    """Make an error from gpg's status lines and log. Its own words can quote the file, and are left out."""
    said = {line[0] for line in status}
    errors = {int(line[2].partition("_")[0]) & 0xFFFF for line in status if line[0] == "ERROR"}
    recipients = ", ".join(line[1] for line in status if line[0] == "ENC_TO")
    if (
        not said & {"ENC_TO", "NEED_PASSPHRASE_SYM", "BEGIN_DECRYPTION"}
        and "invalid packet" not in complaints
    ):
        return DataError(
            "not_encrypted",
            f"{path} is not an encrypted OpenPGP message. Encrypt it, or correct its extension.",
        )
    if not has_secret:
        return DataError(
            "no_key",
            f"{path} is encrypted. Set GPG_PRIVATE_KEY or GPG_PASSPHRASE, or give its rule a secret.",
        )
    if (
        errors & {_BAD_PASSPHRASE, _NO_PASSPHRASE, _BAD_SESSION_KEY, _CHECKSUM}
        or "Bad session key" in complaints
    ):
        return DataError(
            "wrong_passphrase",
            f"The passphrase does not open {path}. Correct GPG_PASSPHRASE, or the rule's own.",
        )
    if "NO_SECKEY" in said and "DECRYPTION_INFO" not in said:
        return DataError(
            "wrong_key",
            f"{path} is encrypted for another key ({recipients}). Put that key in GPG_PRIVATE_KEY, "
            "or have the file encrypted for yours.",
        )
    if "multiple plaintexts" in complaints:
        return DataError(
            "several_messages", f"{path} joins several OpenPGP messages. Deliver each as a file of its own."
        )
    if "anonymous recipient" in complaints and "DECRYPTION_OKAY" in said:
        return DataError(
            "hidden_recipients",
            f"{path} hides its recipients, which gpg calls an error. Have it encrypted for named ones.",
        )
    if "not integrity protected" in complaints:
        return DataError(
            "no_integrity_check",
            f"{path} was encrypted without an integrity check. Have it encrypted with one (MDC).",
        )
    return DataError(
        "truncated_or_altered",
        f"{path} failed its OpenPGP integrity check: it is cut short or altered. Upload it again.",
    )
