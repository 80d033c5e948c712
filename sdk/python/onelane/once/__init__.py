"""Database effects that happen exactly once, however often the code that makes them runs.

An effect is committed together with a receipt. A repeat finds that, changes nothing and gets the first result. Go and
Node share the receipts. A driver is imported only when its class is used.
"""

from onelane.once._effects import AsyncEffects, Effects
from onelane.once._errors import IdReusedError, OverMaxError, StaleFenceError
from onelane.once._mongodb import AsyncMongoDB, MongoDB
from onelane.once._mysql import MySQL
from onelane.once._postgres import AsyncPostgres, Postgres
from onelane.once._schemas import SCHEMAS
from onelane.once._sqlite import SQLite
from onelane.once._types import Document, Effect, Result

__all__ = [
    "SCHEMAS",
    "AsyncEffects",
    "AsyncMongoDB",
    "AsyncPostgres",
    "Document",
    "Effect",
    "Effects",
    "IdReusedError",
    "MongoDB",
    "MySQL",
    "OverMaxError",
    "Postgres",
    "Result",
    "SQLite",
    "StaleFenceError",
]
