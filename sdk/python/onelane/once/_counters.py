"""The fields that an increment changes, and their bounds."""

from decimal import Decimal

from onelane._errors import InvalidError
from onelane.once._checks import MAX_INT64, check_amounts, check_name
from onelane.once._documents import Bson
from onelane.once._errors import OverMaxError
from onelane.once._types import Document


class Counters:
    def __init__(self, target: Document, amounts: dict[str, int]) -> None:
        if not isinstance(target, Document):
            raise InvalidError.of("document", "must be a Document")
        self.collection = check_name("document.collection", target.collection)
        self.filter = {check_name("document.id_field", target.id_field): {"$eq": target.id}}
        self._max = check_amounts("document.max", target.max, MAX_INT64)
        self._amounts = amounts
        if target.id is None:
            raise InvalidError.of("document.id", "is required")
        if not amounts:
            raise InvalidError.of("amounts", "is required for an increment")
        for name in amounts:
            if name.split(".")[0] in ("_id", "_once") or name == target.id_field:
                raise InvalidError.of(f"amounts.{name}", "cannot be a counter")
            for inner in amounts:
                if inner.startswith(f"{name}."):
                    raise InvalidError.of(f"amounts.{inner}", f"lies inside the counter {name}")

    @property
    def projection(self) -> Bson:
        return {name.split(".")[0]: 1 for name in ("_once", *self._amounts)}

    @property
    def within_bounds(self) -> Bson:
        """Matches while every increase fits. A negated comparison also holds for an absent field."""
        return {
            name: {"$not": {"$gt": self._max.get(name, MAX_INT64) - amount}}
            for name, amount in self._amounts.items()
            if amount > 0
        }

    def check_bounds(self, doc: Bson) -> None:
        for name, amount in self._amounts.items():
            total = _read_counter(doc, name)
            if not -MAX_INT64 - 1 <= total + amount <= MAX_INT64:
                raise InvalidError.of(f"amounts.{name}", f"would overflow the counter, which is {total}")
            if amount > 0 and total + amount > (bound := self._max.get(name, MAX_INT64)):
                raise OverMaxError(f"{name} is {total}, and {amount} more would pass {bound}")


def _read_counter(doc: Bson, name: str) -> int:
    """Read a field, which may be nested in documents but not in arrays. An absent one is zero."""
    from bson import Decimal128

    value: object = doc
    for part in name.split("."):
        if not isinstance(value, dict):
            raise InvalidError.of(f"amounts.{name}", "is not in a document")
        value = value.get(part)
        if value is None:
            return 0
    if isinstance(value, int | float | Decimal | Decimal128) and not isinstance(value, bool):
        total = Decimal(str(value))
        if total.is_finite() and total == int(total):
            return int(total)
    raise InvalidError.of(f"amounts.{name}", "names a field that is no whole number")
