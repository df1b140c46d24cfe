"""The `fields` parameter, checked against the API descriptions that ship with Google's client."""

import json
import re
from collections import deque
from functools import cache, lru_cache
from typing import Any

from googleapiclient.discovery_cache import get_static_doc

from extractor.sandbox.calls import ApiError, Json

# A name maps to the mask for its value; None selects the value whole.
Mask = dict[str, "Mask | None"]

_VERSIONS = {"drive": "v3", "storage": "v1"}


@lru_cache(maxsize=256)
def parse_mask(api: str, resource: str, text: str) -> Mask:
    """Parse a mask such as `files(id,name)`. Raises a 400 for a field that `resource` does not have."""
    tokens = deque(re.findall(r"[^\s,/()]+|[,/()]", text))
    mask: Mask = {}
    _read_list(tokens, mask)
    if tokens:
        raise _invalid(text)
    _check(mask, {"$ref": resource}, _schemas(api))
    return mask


def select(value: Any, mask: Mask | None) -> Any:
    """The parts of a JSON value that the mask names."""
    if isinstance(value, list):
        return [select(each, mask) for each in value]
    if mask is None or "*" in mask or not isinstance(value, dict):
        return value
    return {name: select(value[name], inner) for name, inner in mask.items() if name in value}


def _read_list(tokens: deque[str], mask: Mask) -> None:
    _read_path(tokens, mask)
    while _take(tokens, ","):
        _read_path(tokens, mask)


def _read_path(tokens: deque[str], mask: Mask) -> None:
    if not tokens or tokens[0] in ",/()":
        raise _invalid("".join(tokens))
    name = tokens.popleft()
    is_whole = name in mask and mask[name] is None
    inner = mask.get(name) or {}
    if _take(tokens, "/"):
        _read_path(tokens, inner)
    elif _take(tokens, "("):
        _read_list(tokens, inner)
        if not _take(tokens, ")"):
            raise _invalid(name)
    else:
        is_whole = True
    mask[name] = None if is_whole else inner


def _take(tokens: deque[str], expected: str) -> bool:
    return bool(tokens and tokens[0] == expected and tokens.popleft())


def _check(mask: Mask, schema: Json, schemas: Json) -> None:
    schema = schema.get("items", schema)
    schema = schemas[schema["$ref"]] if "$ref" in schema else schema
    for name, inner in mask.items():
        known = schema.get("properties", {}).get(name) or schema.get("additionalProperties")
        if (name != "*" and known is None) or (name == "exportLinks" and inner):
            raise _invalid(name)
        if inner and known:
            _check(inner, known, schemas)


@cache
def _schemas(api: str) -> Json:
    schemas: Json = json.loads(get_static_doc(api, _VERSIONS[api]))["schemas"]
    return schemas


def _invalid(selection: str) -> ApiError:
    return ApiError(400, "invalidParameter", f"Invalid field selection {selection}")
