"""Google's OAuth endpoints: a consent page that agrees at once, and the three grants."""

import base64
import hashlib
import json
import math
import secrets
import time
from dataclasses import dataclass
from functools import cache
from urllib.parse import parse_qsl, urlencode

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from google.auth import jwt

from extractor.sandbox.calls import ApiError, Call, HttpReply, Json, json_reply
from extractor.sandbox.exchange import Exchange, Handler

DRIVE_READONLY = "https://www.googleapis.com/auth/drive.readonly"
_JWT_GRANT = "urn:ietf:params:oauth:grant-type:jwt-bearer"


@dataclass
class Grant:
    """A token that was handed out. `kind` is the grant type, or "given"; ID tokens have an `audience`."""

    token: str
    kind: str
    email: str
    scopes: list[str]
    expires_at: float
    audience: str | None = None


class _OAuthError(Exception):
    """Carries an OAuth error code and its description."""


class Tokens:
    def __init__(self) -> None:
        self.email = "extractor@sandbox.example"
        self.client_id = "sandbox-client"
        self.client_secret = "sandbox-client-secret"
        self.refresh_token = "sandbox-refresh-token"
        self.refresh_tokens = {self.refresh_token: [DRIVE_READONLY]}
        self.lifetime = 3600
        self.invalid_grant = False
        self.consent = True
        self.grants: list[Grant] = []
        self._by_token: dict[str, Grant] = {}
        self._codes: dict[str, dict[str, str]] = {}
        self.access_token = self.issue(token="sandbox-access-token")

    def issue(self, scopes: list[str] | None = None, token: str | None = None) -> str:
        """An access token that lasts until `expire` is called."""
        token = token or _new_token("access")
        scopes = [DRIVE_READONLY] if scopes is None else scopes
        self._by_token[token] = Grant(token, "given", self.email, scopes, math.inf)
        return token

    def expire(self) -> None:
        """End every token so far, the given ones too."""
        for grant in list(self._by_token.values()):
            grant.expires_at = 0.0

    def grant_of(self, authorization: str, audience: str | None = None) -> Grant | None:
        """The live access token in that header or, given an `audience`, the live ID token for it."""
        scheme, _, token = authorization.partition(" ")
        grant = self._by_token.get(token) if scheme.lower() == "bearer" else None
        return grant if grant and grant.audience == audience and grant.expires_at >= time.time() else None

    def bearer(self, call: Call) -> Grant:
        """The grant of the call's access token. Raises a 401 if it has none that is live."""
        if not (grant := self.grant_of(call.headers.get("Authorization", ""))):
            challenge = {"WWW-Authenticate": 'Bearer realm="sandbox", error="invalid_token"'}
            raise ApiError(401, "authError", "Invalid Credentials", challenge)
        return grant

    def route(self, exchange: Exchange) -> Handler | None:
        call = exchange.call
        if (call.method, call.path) == ("POST", "/token"):
            call.operation = "token"
            return self._token
        if (call.method, call.path) == ("GET", "/auth"):
            call.operation = "authorize"
            return self._authorize
        return None

    async def _authorize(self, exchange: Exchange) -> HttpReply:
        query = exchange.call.query
        if query.get("client_id") != self.client_id or "redirect_uri" not in query:
            raise ApiError(400, "invalid_client", "The OAuth client was not found.")
        code = _new_token("code")
        self._codes[code] = query
        answer = (
            {"code": code, "scope": query.get("scope", "")} if self.consent else {"error": "access_denied"}
        )
        location = f"{query['redirect_uri']}?{urlencode({'state': query.get('state', ''), **answer})}"
        return HttpReply(302, headers={"Location": location})

    async def _token(self, exchange: Exchange) -> HttpReply:
        form = dict(parse_qsl(exchange.head.decode()))
        grants = {
            "refresh_token": self._refresh,
            "authorization_code": self._redeem_code,
            _JWT_GRANT: self._exchange_jwt,
        }
        try:
            if self.invalid_grant:
                raise _OAuthError("invalid_grant", "Token has been expired or revoked.")
            if form.get("grant_type") not in grants:
                raise _OAuthError("unsupported_grant_type", "Invalid grant_type.")
            return json_reply(grants[form["grant_type"]](form, exchange.call))
        except _OAuthError as error:
            code, description = error.args
            status = 401 if code == "invalid_client" else 400
            return json_reply({"error": code, "error_description": description}, status)

    def _refresh(self, form: dict[str, str], call: Call) -> Json:
        self._check_client(form, call)
        granted = self.refresh_tokens.get(form.get("refresh_token", ""))
        if granted is None:
            raise _OAuthError("invalid_grant", "Token has been expired or revoked.")
        asked = form.get("scope", "").split() or granted
        if not set(asked) <= set(granted):
            raise _OAuthError("invalid_scope", "Some requested scopes were not granted.")
        return self._access_token_reply("refresh_token", self.email, asked)

    def _redeem_code(self, form: dict[str, str], call: Call) -> Json:
        self._check_client(form, call)
        asked = self._codes.pop(form.get("code", ""), None)
        if asked is None or asked["redirect_uri"] != form.get("redirect_uri"):
            raise _OAuthError("invalid_grant", "Malformed auth code.")
        challenge = _base64url(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
        if asked.get("code_challenge", challenge) != challenge:
            raise _OAuthError("invalid_grant", "Invalid code verifier.")
        scopes = asked.get("scope", "").split()
        reply = self._access_token_reply("authorization_code", self.email, scopes)
        if asked.get("access_type") == "offline":
            reply["refresh_token"] = _new_token("refresh")
            self.refresh_tokens[reply["refresh_token"]] = scopes
        return reply

    def _exchange_jwt(self, form: dict[str, str], _call: Call) -> Json:
        try:
            claims = jwt.decode(form.get("assertion", ""), verify=False)
        except ValueError:
            raise _OAuthError("invalid_grant", "Invalid JWT.") from None
        email = claims.get("sub") or claims.get("iss", "")
        if audience := claims.get("target_audience"):
            return self._id_token_reply(email, audience)
        if not claims.get("scope"):
            raise _OAuthError("invalid_scope", "Invalid OAuth scope or ID token audience provided.")
        return self._access_token_reply("service_account", email, claims["scope"].split())

    def _access_token_reply(self, kind: str, email: str, scopes: list[str]) -> Json:
        token = _new_token("access")
        self._by_token[token] = Grant(token, kind, email, scopes, time.time() + self.lifetime)
        self.grants.append(self._by_token[token])
        scope = " ".join(scopes)
        return {"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime, "scope": scope}

    def _id_token_reply(self, email: str, audience: str) -> Json:
        issued = int(time.time())
        claims = {"aud": audience, "email": email, "iat": issued, "exp": issued + self.lifetime}
        parts = (json.dumps({"alg": "RS256"}).encode(), json.dumps(claims).encode(), secrets.token_bytes(32))
        token = ".".join(map(_base64url, parts))
        self._by_token[token] = Grant(token, "id_token", email, [], issued + self.lifetime, audience)
        self.grants.append(self._by_token[token])
        return {"id_token": token}

    def _check_client(self, form: dict[str, str], call: Call) -> None:
        basic = base64.b64encode(f"{self.client_id}:{self.client_secret}".encode()).decode()
        in_form = (form.get("client_id"), form.get("client_secret")) == (self.client_id, self.client_secret)
        if not in_form and call.headers.get("Authorization") != f"Basic {basic}":
            raise _OAuthError("invalid_client", "The OAuth client was not found.")


@cache
def throwaway_private_key() -> str:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


def _new_token(kind: str) -> str:
    return f"sandbox-{kind}-{secrets.token_hex(12)}"


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
