"""A chat webhook that takes only what both Slack and Google Chat take, and keeps what it is sent."""

from extractor.sandbox.calls import ApiError, HttpReply, json_reply
from extractor.sandbox.exchange import Exchange, Handler

PATH = "/webhook/sandbox-webhook-secret"
MAX_BYTES = 32_000


class Webhook:
    def __init__(self) -> None:
        self.texts: list[str] = []

    def route(self, exchange: Exchange) -> Handler | None:
        if (exchange.call.method, exchange.call.path) != ("POST", PATH):
            return None
        exchange.call.operation = "post"
        return self._post

    async def _post(self, exchange: Exchange) -> HttpReply:
        text = (await exchange.json()).get("text")
        is_json = exchange.call.headers.get("Content-Type", "").startswith("application/json")
        if not (is_json and text and isinstance(text, str)) or len(exchange.head) > MAX_BYTES:
            raise ApiError(400, "invalid", f"Send JSON with a `text`, in at most {MAX_BYTES:,} bytes.")
        self.texts.append(text)
        return json_reply({})
