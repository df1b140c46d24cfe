"""One page of a long list."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Generic, TypeVar
from urllib.parse import urlencode

from flask import request

T = TypeVar("T")


@dataclass(frozen=True)
class Paged(Generic[T]):
    items: Sequence[T]
    number: int
    """The page's number, counted from 1."""
    count: int

    @classmethod
    def of(cls, items: Sequence[T], size: int) -> "Paged[T]":
        """The page that the request asks for."""
        count = max(1, ceil(len(items) / size))
        number = min(max(1, request.args.get("page", 1, int)), count)
        return cls(items[(number - 1) * size : number * size], number, count)

    def url(self, number: int) -> str:
        return "?" + urlencode({**request.args, "page": number})
