"""`drive-extractor doctor`."""

from dataclasses import asdict

import typer

from extractor.cli.terminal import JsonOption, out, plain, print_json

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}


def doctor(as_json: JsonOption = False) -> None:
    """Check settings, credentials, Drive, buckets, topics and gpg. Your data is not changed."""
    from extractor.status.doctor import examine

    findings = []
    for finding in examine():
        findings.append(finding)
        if not as_json:  # No table and no wrapping, so that a command in a message can be copied.
            status = plain(f"{finding.status:<8}", _STYLES[finding.status])
            out.print(status, plain(f"{finding.check:<18}", "bold"), plain(finding.message), soft_wrap=True)
    failed = any(finding.status == "failed" for finding in findings)
    if as_json:
        print_json({"status": "failed" if failed else "success", "checks": [*map(asdict, findings)]})
    raise typer.Exit(1 if failed else 0)
