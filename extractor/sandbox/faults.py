"""Failures on demand, and hooks that act in the middle of a request."""

import asyncio
import random
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Generic, TypeVar

from extractor.sandbox.calls import ApiError, Call

When = Callable[[Call], object]
Callback = Callable[[Call], object]
Effect = TypeVar("Effect")

TRANSIENT_KINDS = (
    "429", "500", "503", "rate_limit", "reset", "stall", "cut_body", "flip_byte", "lost_reply", "conflict",
)  # fmt: skip
KINDS = (*TRANSIENT_KINDS, "forbidden")
UPLOADS = ("upload", "upload_chunk")
_CHECKSUMMED = ("download", "read", *UPLOADS)


def _always(_call: Call) -> bool:
    return True


@dataclass
class Rule(Generic[Effect]):
    """A fault or a hook for the calls that `when` picks, `times` times or, with None, without end."""

    effect: Effect
    when: When
    times: int | None
    fired: int = 0

    def claims(self, call: Call) -> bool:
        """Whether the rule applies to this call, which then counts in `fired`."""
        if self.fired == self.times or not self.when(call):
            return False
        self.fired += 1
        return True


class Faults:
    def __init__(self) -> None:
        self.stall_seconds = 2.0
        self.clear()

    def clear(self) -> None:
        """Drop every fault, storm and hook."""
        self._injected: list[Rule[str]] = []
        self._before: list[Rule[Callback]] = []
        self._after: list[Rule[Callback]] = []
        self.storm(0.0)

    def inject(self, kind: str, when: When = _always, times: int | None = 1) -> Rule[str]:
        """Give the next `times` calls that `when` picks a fault of one of the `KINDS`."""
        if kind not in KINDS:
            raise ValueError(f"There is no fault {kind!r}. Choose from {', '.join(KINDS)}.")
        self._injected.append(rule := Rule(kind, when, times))
        return rule

    def storm(
        self, rate: float, seed: int = 0, kinds: Sequence[str] = TRANSIENT_KINDS, when: When = _always
    ) -> None:
        """Fail this share of all calls, but for those to the token endpoint."""
        self._storm = (rate, random.Random(seed), kinds, when)

    def before(self, when: When, action: Callback, times: int | None = 1) -> Rule[Callback]:
        """Run `action` on a thread of its own, and hold the call until it returns."""
        self._before.append(rule := Rule(action, when, times))
        return rule

    def after(self, when: When, action: Callback, times: int | None = 1) -> Rule[Callback]:
        """Like `before`, once the call has had its effect and before it is answered."""
        self._after.append(rule := Rule(action, when, times))
        return rule

    def draw(self, call: Call) -> str | None:
        """The fault for this call, if any: an injected one, or else one of the storm's."""
        for rule in self._injected:
            if _applies(rule.effect, call) and rule.claims(call):
                return rule.effect
        rate, dice, kinds, when = self._storm
        if rate and call.service != "token" and when(call) and dice.random() < rate:
            possible = [kind for kind in kinds if _applies(kind, call)]
            return dice.choice(possible) if possible else None
        return None

    async def run_before(self, call: Call) -> None:
        await _run_hooks(self._before, call)

    async def run_after(self, call: Call) -> None:
        await _run_hooks(self._after, call)


def refusal(kind: str | None, call: Call) -> ApiError | None:
    """The error reply that this kind of fault stands for, if it is one."""
    match kind, call.service, call.operation:
        case "rate_limit", "drive", _:
            return ApiError(403, "userRateLimitExceeded", "User rate limit exceeded.")
        case "rate_limit" | "429", _, _:
            return ApiError(429, "rateLimitExceeded", "Rate limit exceeded.")
        case "500" | "503", _, _:
            return ApiError(int(str(kind)), "backendError", "Backend error.")
        case "conflict", _, _:
            return ApiError(409, "conflict", "The object's metadata was edited meanwhile. Try again.")
        case "forbidden", "drive", "download":
            return ApiError(403, "cannotDownloadFile", "This file cannot be downloaded by the user.")
        case "forbidden", "drive", _:
            return ApiError(403, "insufficientFilePermissions", "The user lacks permission for this file.")
        case "forbidden", _, _:
            return ApiError(403, "forbidden", "The caller does not have permission.")
    return None


def _applies(kind: str, call: Call) -> bool:
    if kind == "conflict":
        return (call.service, call.operation) == ("storage", "patch")
    # TLS keeps bytes whole in transit, so corruption is only modelled where a checksum should catch it.
    is_part_of_object = call.operation == "read" and "Range" in call.headers
    return kind != "flip_byte" or (call.operation in _CHECKSUMMED and not is_part_of_object)


async def _run_hooks(rules: list[Rule[Callback]], call: Call) -> None:
    for rule in rules:
        if rule.claims(call):
            outcome: Future[None] = Future()
            outcome.set_running_or_notify_cancel()
            # A daemon, as an action that never returns must not keep the process alive.
            threading.Thread(target=_act, args=(rule.effect, call, outcome), daemon=True).start()
            await asyncio.wrap_future(outcome)


def _act(action: Callback, call: Call, outcome: Future[None]) -> None:
    try:
        action(call)
    except Exception as error:
        outcome.set_exception(error)
    else:
        outcome.set_result(None)
