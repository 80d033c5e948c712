"""The stored form of receipts in MongoDB."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeAlias

from onelane.once._receipt import Receipt
from onelane.once._running import settled
from onelane.once._stamp import Stored

if TYPE_CHECKING:
    from pymongo.asynchronous.collection import AsyncCollection
    from pymongo.asynchronous.database import AsyncDatabase
    from pymongo.collection import Collection
    from pymongo.database import Database

Bson = dict[str, Any]
AnyDatabase: TypeAlias = "Database[Bson] | AsyncDatabase[Bson]"
AnyCollection: TypeAlias = "Collection[Bson] | AsyncCollection[Bson]"

_DUPLICATE_KEY = 11000


def with_safe_settings(db: AnyDatabase) -> AnyDatabase:
    """Whatever the client's own settings, a failover must lose no answered effect."""
    from pymongo import ReadPreference, WriteConcern
    from pymongo.read_concern import ReadConcern

    return db.with_options(
        codec_options=db.codec_options.with_options(document_class=dict),
        read_preference=ReadPreference.PRIMARY,
        read_concern=ReadConcern("majority"),
        write_concern=WriteConcern("majority"),
    )


def int64(number: int) -> int:
    """Have a number stored as Go stores it, however small it is."""
    from bson import Int64

    return Int64(number)


def to_id(scope: str, id: str) -> Bson:
    """MongoDB compares an `_id` field by field, so their order is part of the stored format."""
    return {"scope": scope, "id": id}


def to_document(receipt: Receipt, result: str = "") -> Bson:
    return {
        "_id": to_id(*receipt.key),
        # Named numbers form a list, because names may hold dots.
        "amounts": [{"name": name, "value": int64(value)} for name, value in receipt.amounts.items()],
        **({"result": result} if result else {}),
        **({"stamp": receipt.stamp} if receipt.stamp else {}),
        "fence": int64(receipt.fence),
        "made_by": receipt.by,
        "made_at": datetime.now(UTC),
        "reason": receipt.reason,
    }


def to_stored(found: Bson, place: str) -> Stored:
    """Describe a receipt that was found in a place: a database, or a document."""
    key, made = found["_id"], f"{found['made_by']} {found['made_at']} {place}"
    amounts = by_name(found["amounts"])
    return Stored(key["scope"], key["id"], amounts, found.get("result", ""), found.get("stamp", ""), made)


def by_name(entries: list[Bson]) -> dict[str, int]:
    return {entry["name"]: int(entry["value"]) for entry in entries}


async def find_by_ids(collection: AnyCollection, ids: list[Bson] | list[str], session: object = None) -> list[Bson]:
    cursor = collection.find({"_id": {"$in": ids}}, session=session, batch_size=len(ids) + 1)
    return await settled(cursor.to_list())


def code_of(error: Exception) -> int | None:
    from pymongo.errors import OperationFailure

    return error.code if isinstance(error, OperationFailure) else None


def is_duplicate_key(error: Exception) -> bool:
    """Read the error of a bulk write."""
    details: Mapping[str, list[Bson]] = getattr(error, "details", None) or {}
    return any(failure["code"] == _DUPLICATE_KEY for failure in details.get("writeErrors", []))
