"""The limits on what a receipt holds."""

import re
import unicodedata
from collections.abc import Mapping

from onelane._errors import InvalidError
from onelane._json import dumps

MAX_TEXT_BYTES = 512
MAX_INT64 = 2**63 - 1
_MAX_NAME_BYTES = 128
_MAX_AMOUNTS = 64
_MAX_RESULT_BYTES = 1 << 20

_CONTROL_OR_SURROGATE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def check_text(field: str, text: object, limit: int = MAX_TEXT_BYTES) -> str:
    if not isinstance(text, str) or not text:
        raise InvalidError.of(field, "must be a string that is not empty")
    if _CONTROL_OR_SURROGATE.search(text):
        raise InvalidError.of(field, "must be UTF-8 without control characters")
    if (size := len(text.encode())) > limit:
        raise InvalidError.of(field, f"has {size} bytes; the limit is {limit}")
    return text


def check_name(field: str, name: object) -> str:
    """A name holds nothing that means anything in a JSON path or a MongoDB field path, except for the dots."""
    name = check_text(field, name, _MAX_NAME_BYTES)
    if "" in name.split(".") or not all(char in "._-" or unicodedata.category(char)[0] in "LMN" for char in name):
        raise InvalidError.of(field, f"{name!r} may hold only letters, digits, '_' and '-', in parts joined by dots")
    return name


def check_whole(field: str, number: object, least: int, most: int) -> int:
    if not isinstance(number, int) or isinstance(number, bool) or not least <= number <= most:
        raise InvalidError.of(field, f"must be an int from {least} to {most}")
    return int(number)


def check_amounts(field: str, amounts: object, most: int = 2**53) -> dict[str, int]:
    """Return the amounts in the order in which they are stored."""
    if not isinstance(amounts, Mapping):
        raise InvalidError.of(field, "must be a mapping")
    if len(amounts) > _MAX_AMOUNTS:
        raise InvalidError.of(field, f"has {len(amounts)} entries; the limit is {_MAX_AMOUNTS}")
    names = sorted(check_name(field, name) for name in amounts)
    return {name: check_whole(f"{field}.{name}", amounts[name], -most, most) for name in names}


def check_callable(field: str, function: object) -> None:
    if not callable(function):
        raise InvalidError.of(field, "must be a function")


def encode_result(value: object) -> str:
    try:
        encoded = dumps(value)
        size = len(encoded.encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidError.of("result", f"is not JSON: {error}") from error
    if size > _MAX_RESULT_BYTES:
        raise InvalidError.of("result", f"has {size} bytes; the limit is {_MAX_RESULT_BYTES}")
    return encoded
