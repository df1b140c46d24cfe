"""Runs the check for problems after a function's or a command's work.

This module is cheap to import. The checks are not, so they are imported only when one is due.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from extractor.cloud.clients import Cloud
from extractor.status.occasion import Occasion


def check_and_notify(cloud: Cloud, occasion: Occasion) -> None:
    """Look for problems and send what is due, if anyone is to hear of them.

    The sweep always checks, for the sake of its alerts. Other work does so only for a webhook or mail.
    """
    if occasion == "sweep" or cloud.settings.notify_url or cloud.settings.smtp_url:
        from extractor.status.notices import notify

        notify(cloud, occasion)


@contextmanager
def notifying_afterwards(cloud: Cloud, occasion: Occasion) -> Iterator[None]:
    """Check once the work has ended, well or badly, unless someone has interrupted it."""
    if cloud.settings.smtp_url:
        from extractor.status.notices import start_mail

        start_mail(cloud, occasion)
    try:
        yield
    except Exception:
        check_and_notify(cloud, occasion)
        raise
    check_and_notify(cloud, occasion)
