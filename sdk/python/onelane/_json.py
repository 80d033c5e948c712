"""JSON that refuses what it cannot carry, where the standard encoder would change it or write no JSON."""

import json
from collections.abc import Mapping
from math import isfinite
from typing import Any

from ._errors import InvalidError

Json = Any
"""Whatever JSON holds. Only the program that wrote it knows the shape."""

MAX_DEPTH = 200  # well inside the recursion limit, for the encoder and for whoever reads it
_MAX_BITS = 14_000  # Python neither writes nor reads an integer of over 4,300 digits

dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":")).encode


class Refusal(Exception):
    """Says what is wrong with a value, and gathers its path on the way up."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""

    def inside(self, step: str | int) -> "Refusal":
        named = isinstance(step, str) and step.isidentifier()
        self.path = (f".{step}" if named else f"[{step!r}]") + self.path
        return self

    def at(self, field: str) -> InvalidError:
        return InvalidError.of(f"{field}{self.path}".removeprefix(".")[:200], self.problem)


def check(field: str, value: object) -> None:
    """Refuse a value that JSON would not bring back, by the path to the part at fault."""
    try:
        check_part(value, [])
    except Refusal as refusal:
        raise refusal.at(field) from None


def enter(value: object, parents: list[int]) -> None:
    """Note that a walk goes into a container, unless it is already inside it, or too deep."""
    if id(value) in parents:
        raise Refusal("contains itself")
    if len(parents) == MAX_DEPTH:
        raise Refusal(f"is nested more than {MAX_DEPTH} deep")
    parents.append(id(value))


def check_part(value: object, parents: list[int]) -> None:
    if isinstance(value, str):
        if not value.isascii():
            _check_text(value)
    elif isinstance(value, int):
        if value.bit_length() > _MAX_BITS:
            raise Refusal("has too many digits")
    elif isinstance(value, float):
        if not isfinite(value):
            raise Refusal(f"is {value}, which JSON cannot carry")
    elif isinstance(value, dict | list | tuple):
        _check_container(value, parents)
    elif value is not None:
        raise Refusal(f"is of type {type(value).__name__}, which JSON cannot carry")


def _check_container(value: dict[object, object] | list[object] | tuple[object, ...], parents: list[int]) -> None:
    enter(value, parents)
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise Refusal(f"has the key {key!r:.40}, and JSON's keys are strings")
            if not key.isascii():
                _check_text(key)
    for step, part in value.items() if isinstance(value, dict) else enumerate(value):
        try:
            check_part(part, parents)
        except Refusal as refusal:
            raise refusal.inside(step if isinstance(step, int) else str(step)) from None
    parents.pop()


def _check_text(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise Refusal("has a lone surrogate, which UTF-8 cannot carry") from None


def with_list(body: Mapping[str, object], name: str, items: list[bytes]) -> bytes:
    """Encode an object that has other fields too, with a list whose items are already encoded."""
    others = dumps({field: value for field, value in body.items() if field != name}).encode()
    return b'%b,"%b":[%b]}' % (others[:-1], name.encode(), b",".join(items))
