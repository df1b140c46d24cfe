"""Pub/Sub: topics, publishing over REST, and push subscriptions that really push."""

import asyncio
import base64
import itertools
import json
import random
import threading
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from extractor.sandbox.calls import ApiError, HttpReply, Json, json_reply, now, rfc3339
from extractor.sandbox.exchange import Exchange, Handler

PROJECT = "projects/sandbox"
_ACKNOWLEDGING = {102, 200, 201, 202, 204}
_OPERATIONS = {
    ("POST", "publish"): "publish",
    ("GET", ""): "get",
    ("POST", "testIamPermissions"): "permissions",
}


@dataclass
class Message:
    id: str
    data: bytes
    attributes: dict[str, str]
    publish_time: str

    def json(self) -> Any:
        return json.loads(self.data)

    def envelope(self, subscription: str = f"{PROJECT}/subscriptions/push", attempt: int = 1) -> Json:
        """The body of a push."""
        message: Json = {"messageId": self.id, "publishTime": self.publish_time}
        message |= {"message_id": self.id, "publish_time": self.publish_time}
        if self.data:
            message["data"] = base64.b64encode(self.data).decode()
        if self.attributes:
            message["attributes"] = self.attributes
        return {"message": message, "subscription": subscription, "deliveryAttempt": attempt}


@dataclass
class PushAttempt:
    """One push. `status` is 0 if no reply came."""

    message: Message
    attempt: int
    status: int
    body: bytes


@dataclass
class Subscription:
    """A push subscription. `duplicate_rate` and `shuffle_seconds` make it repeat and reorder messages."""

    name: str
    push_url: str
    max_attempts: int = 5
    min_backoff: float = 0.1
    max_backoff: float = 2.0
    ack_deadline: float = 600.0
    concurrency: int = 4
    duplicate_rate: float = 0.0
    shuffle_seconds: float = 0.0
    seed: int = 0
    deliveries: list[PushAttempt] = field(default_factory=list, init=False)
    dead_letters: list[Message] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self._dice = random.Random(self.seed)
        self._slots = asyncio.Semaphore(self.concurrency)

    def delays(self) -> list[float]:
        """How long each copy of a message is held back."""
        copies = 2 if self._dice.random() < self.duplicate_rate else 1
        return [self._dice.uniform(0, self.shuffle_seconds) for _ in range(copies)]

    async def deliver(self, message: Message, delay: float) -> None:
        """Push a message until it is acknowledged, or has had `max_attempts` and is a dead letter."""
        for attempt in range(1, self.max_attempts + 1):
            await asyncio.sleep(delay)
            async with self._slots:
                delivery = await self._push(message, attempt)
            self.deliveries.append(delivery)
            if delivery.status in _ACKNOWLEDGING:
                return
            delay = min(self.max_backoff, self.min_backoff * 2 ** (attempt - 1))
        self.dead_letters.append(message)

    async def _push(self, message: Message, attempt: int) -> PushAttempt:
        envelope, timeout = message.envelope(self.name, attempt), aiohttp.ClientTimeout(self.ack_deadline)
        try:
            async with aiohttp.request(
                "POST", self.push_url, json=envelope, timeout=timeout, allow_redirects=False
            ) as response:
                return PushAttempt(message, attempt, response.status, await response.read())
        except (aiohttp.ClientError, TimeoutError):
            return PushAttempt(message, attempt, 0, b"")


class SandboxPubSub:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.denied: set[str] = set()
        self._loop = loop
        self._messages: dict[str, list[Message]] = {}
        self._subscriptions: dict[str, list[Subscription]] = {}
        self._ids = itertools.count(1)
        self._outstanding: set[object] = set()
        self._changed = threading.Condition()

    def create_topic(self, name: str) -> str:
        topic = name if name.startswith("projects/") else f"{PROJECT}/topics/{name}"
        self._messages.setdefault(topic, [])
        self._subscriptions.setdefault(topic, [])
        return topic

    def messages(self, topic: str) -> list[Message]:
        """Everything published so far, delivered or not."""
        return list(self._messages[topic])

    def subscribe(self, topic: str, push_url: str, **options: Any) -> Subscription:
        """Push each later message to `push_url`. The options are `Subscription`'s fields."""
        if urlsplit(push_url).hostname not in ("127.0.0.1", "localhost", "::1"):
            raise ValueError(f"The sandbox pushes to loopback only, not to {push_url}.")
        subscription = Subscription(topic.replace("/topics/", "/subscriptions/"), push_url, **options)
        self._subscriptions[topic].append(subscription)
        return subscription

    def publish(self, topic: str, data: bytes, attributes: dict[str, str] | None = None) -> Message:
        with self._changed:
            message = Message(str(next(self._ids)), data, attributes or {}, rfc3339(now()))
            self._messages[topic].append(message)
            for subscription in self._subscriptions[topic]:
                for delay in subscription.delays():
                    push = asyncio.run_coroutine_threadsafe(subscription.deliver(message, delay), self._loop)
                    self._outstanding.add(push)
                    push.add_done_callback(self._push_ended)
        return message

    def wait_until_idle(self, timeout: float = 60.0) -> None:
        """Return once every message is acknowledged or dead, those published meanwhile too."""
        with self._changed:
            if not self._changed.wait_for(lambda: not self._outstanding, timeout):
                raise TimeoutError(f"{len(self._outstanding)} messages are undelivered after {timeout} s.")

    def _push_ended(self, push: object) -> None:
        with self._changed:
            self._outstanding.discard(push)
            self._changed.notify_all()

    def route(self, exchange: Exchange) -> Handler | None:
        call = exchange.call
        call.name, _, verb = "/".join(exchange.segments[1:]).partition(":")
        call.operation = _OPERATIONS.get((call.method, verb), "unknown")
        return None if call.operation == "unknown" else self._answer

    async def _answer(self, exchange: Exchange) -> HttpReply:
        topic, operation, body = exchange.call.name, exchange.call.operation, await exchange.json()
        if topic not in self._messages:
            raise ApiError(404, "notFound", f"Resource not found (resource={topic.rpartition('/')[2]}).")
        if operation == "permissions":
            return json_reply({} if topic in self.denied else {"permissions": body.get("permissions", [])})
        if topic in self.denied:
            raise ApiError(403, "forbidden", "User not authorized to perform this action.")
        if operation == "get":
            return json_reply({"name": topic})
        if exchange.call.bytes_received > 10_000_000 or not 1 <= len(body.get("messages", [])) <= 1000:
            raise ApiError(400, "badRequest", "A request holds 1 to 1000 messages, and at most 10 MB.")
        decoded = [_decode(message) for message in body["messages"]]
        return json_reply({"messageIds": [self.publish(topic, *message).id for message in decoded]})


def _decode(message: Json) -> tuple[bytes, dict[str, str]]:
    try:
        data = base64.b64decode(message.get("data", ""), altchars=b"-_", validate=True)
    except (ValueError, TypeError):
        raise ApiError(400, "badRequest", "A message's data is not base64.") from None
    attributes = message.get("attributes") or {}
    if not data and not attributes:
        raise ApiError(400, "badRequest", "A message needs data or an attribute.")
    if len(attributes) > 100 or any(
        not isinstance(value, str) or len(key.encode()) > 256 or len(value.encode()) > 1024
        for key, value in attributes.items()
    ):
        raise ApiError(400, "badRequest", "A message's attributes are not text, too many or too long.")
    return data, attributes
