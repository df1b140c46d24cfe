"""Sends mail through the server in SMTP_URL.

That address is a secret, and a server's answer may repeat what it was sent. So no error here holds either.
"""

import smtplib
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from typing import Any
from urllib.parse import unquote, urlsplit

from extractor.base.deadline import Deadline
from extractor.base.errors import ServiceError
from extractor.cloud.connections import is_loopback, trusting
from extractor.config.mail import address_in
from extractor.config.settings import Settings

REPLY_SECONDS = 10.0
"""How long the server may take over one answer, however it spreads that out."""
_DEFAULT_PORTS = {"smtp": 587, "smtps": 465}
_FIRST_PERMANENT_CODE = 500


class RefusedAddressError(ServiceError):
    """The server will not deliver to one address. It may well take others."""


class _SmtpClient(smtplib.SMTP):
    """Gives no command after its deadline, and waits only so long for each answer.

    smtplib's own timeout is for silence, which a server that sends a byte now and then never reaches.
    """

    def __init__(self, deadline: Deadline, **options: Any) -> None:
        self._deadline = deadline
        super().__init__(timeout=REPLY_SECONDS, **options)

    def putcmd(self, cmd: str, args: str = "") -> None:
        if not self._deadline.is_running:
            raise TimeoutError
        super().putcmd(cmd, args)

    def getreply(self) -> tuple[int, bytes]:
        timer = threading.Timer(REPLY_SECONDS, self._hang_up)
        timer.start()
        try:
            return super().getreply()
        finally:
            timer.cancel()

    def _hang_up(self) -> None:
        if connection := self.sock:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _TlsClient(_SmtpClient, smtplib.SMTP_SSL):
    """The same, for a server that speaks TLS from the start."""


class MailServer:
    """One connection to the server."""

    def __init__(self, client: smtplib.SMTP, sender: Address) -> None:
        self._client, self._sender = client, sender

    def send(self, recipient: str, subject: str, text: str) -> None:
        """Raises `ServiceError` unless the server has taken the message."""
        message = EmailMessage()
        message["From"], message["To"], message["Subject"] = self._sender, recipient, subject
        message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain=self._sender.domain)
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(text, cte="quoted-printable")
        with _as_service_errors():
            self._client.send_message(message, self._sender.addr_spec, [recipient])

    def check_sender(self) -> None:
        """Ask whether the server takes mail from MAIL_FROM, and send none."""
        with _as_service_errors():
            code, answer = self._client.mail(self._sender.addr_spec)
            if code != 250:
                raise smtplib.SMTPSenderRefused(code, answer, self._sender.addr_spec)


@contextmanager
def connect(settings: Settings, deadline: Deadline) -> Iterator[MailServer]:
    """Connect and sign in. Anywhere but on loopback, nothing is sent before TLS has proved the server."""
    assert settings.smtp_url and settings.mail_from
    secret, sender = settings.smtp_url.get_secret_value(), _sender(settings.mail_from)
    url, tls = urlsplit(secret), trusting([settings.ssl_cert_file, settings.requests_ca_bundle])
    place = {"host": url.hostname, "port": url.port or _DEFAULT_PORTS[url.scheme]}
    with _as_service_errors():
        if url.scheme == "smtps":
            client: _SmtpClient = _TlsClient(deadline, local_hostname=sender.domain, context=tls, **place)
        else:
            client = _SmtpClient(deadline, local_hostname=sender.domain, **place)
    with closing(client):
        with _as_service_errors():
            if url.scheme == "smtp" and not is_loopback(secret):
                client.starttls(context=tls)
            client.ehlo_or_helo_if_needed()
            if url.username:
                client.login(unquote(url.username), unquote(url.password or ""))
        yield MailServer(client, sender)
        with suppress(OSError):
            client.quit()


def _sender(mail_from: str) -> Address:
    return Address(mail_from.rpartition("<")[0].strip(' "'), addr_spec=address_in(mail_from))


@contextmanager
def _as_service_errors() -> Iterator[None]:
    try:
        yield
    except smtplib.SMTPRecipientsRefused as error:
        ((code, _),) = error.recipients.values()
        kind = RefusedAddressError if code >= _FIRST_PERMANENT_CODE else ServiceError
        raise kind("mail_failed", f"The mail server refused a recipient with {code}.") from None
    except OSError as error:  # smtplib's errors are of this class too.
        raise ServiceError("mail_failed", f"The mail server in SMTP_URL {_cause(error)}.") from None


def _cause(error: OSError) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            return "has a certificate that is not trusted. Check its name, or set SSL_CERT_FILE"
        case ssl.SSLError():
            return "did not agree on TLS. Port 465 goes with smtps://, and 587 with smtp://"
        case smtplib.SMTPNotSupportedError():
            return "does not offer STARTTLS or a way to sign in, so nothing was sent"
        case smtplib.SMTPAuthenticationError():
            return "refused the user or the password"
        case smtplib.SMTPSenderRefused():
            return f"refused MAIL_FROM with {error.smtp_code}"
        case smtplib.SMTPResponseException():
            return f"answered {error.smtp_code}"
    return "did not answer in time"
