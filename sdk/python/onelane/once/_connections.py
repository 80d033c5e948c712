"""How the work of an effect gets a SQL transaction: a new one, or a part of the user's."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager, suppress
from typing import Generic, NamedTuple, TypeVar, cast

from onelane._errors import InvalidError
from onelane.once._dialects import Cells, Dialect
from onelane.once._errors import Conflict, transaction_ended
from onelane.once._running import alone, block

C = TypeVar("C")
T = TypeVar("T")

_SAVEPOINT = "SAVEPOINT onelane_once"


class Answer(NamedTuple):
    rows: Sequence[Sequence[object]]
    changed: int


class Driver(ABC, Generic[C]):
    """The adapter for one SQL driver."""

    dialect: Dialect
    begin = "BEGIN"

    @abstractmethod
    def check(self, field: str, connection: object) -> None:
        """Refuse what is no connection of this driver's."""

    @abstractmethod
    async def run(self, connection: C, text: str, values: Cells = ()) -> Answer: ...

    @abstractmethod
    async def in_transaction(self, connection: C) -> bool: ...

    @abstractmethod
    async def join(self, connection: C) -> bool:
        """Whether further statements wait for the user's commit."""

    @abstractmethod
    def is_conflict(self, error: BaseException) -> bool:
        """Whether the transaction lost a race, and may be run again."""

    def is_duplicate(self, error: Exception) -> bool:
        """Only for a dialect without `if_absent`."""
        return False

    async def sleep(self, seconds: float) -> None:
        await block(seconds)

    def transaction(self, connection: C) -> AbstractAsyncContextManager[object]:
        return self.bracket(connection, self.begin, keep="COMMIT", undo=["ROLLBACK"])

    @asynccontextmanager
    async def bracket(self, connection: C, begin: str, *, keep: str, undo: list[str]) -> AsyncIterator[None]:
        await self.run(connection, begin)
        try:
            yield
            await self.run(connection, keep)
        except BaseException:
            with suppress(Exception):  # the connection or its transaction is gone, and the first error says why
                for statement in undo:
                    await self.run(connection, statement)
            raise


class Transactions(ABC, Generic[C]):
    def __init__(self, driver: Driver[C]) -> None:
        self.driver = driver

    @abstractmethod
    async def transact(self, work: Callable[[C], Awaitable[T]]) -> T: ...


class NewTransactions(Transactions[C]):
    """Commits each piece of work, on a connection or on those that a function lends."""

    def __init__(self, driver: Driver[C], source: object) -> None:
        super().__init__(driver)
        self._source = source
        self._lends = callable(source) and not hasattr(source, "cursor")  # a connection of sqlite3 is callable
        if not self._lends:
            driver.check("connection", source)

    async def transact(self, work: Callable[[C], Awaitable[T]]) -> T:
        try:
            async with self._borrow() as connection:
                self.driver.check("connection", connection)
                with alone(connection):
                    return await self._commit(connection, work)
        except Exception as error:
            # Query builders wrap the driver's error.
            if any(suspect and self.driver.is_conflict(suspect) for suspect in (error, error.__cause__)):
                raise Conflict(str(error)) from error
            raise

    async def _commit(self, connection: C, work: Callable[[C], Awaitable[T]]) -> T:
        if await self.driver.in_transaction(connection):
            raise InvalidError.of("connection", "is in a transaction: end that, or join it with within(connection)")
        async with self.driver.transaction(connection):
            return await work(connection)
        raise transaction_ended()  # psycopg swallows its own Rollback

    @asynccontextmanager
    async def _borrow(self) -> AsyncIterator[C]:
        if not self._lends:
            yield cast(C, self._source)
            return
        loan = cast(Callable[[], object], self._source)()
        if isinstance(loan, AbstractAsyncContextManager):
            async with loan as connection:
                yield connection
        elif isinstance(loan, AbstractContextManager):
            with loan as connection:
                yield connection
        else:
            raise InvalidError.of("connection", "must return a context manager that gives a connection")


class Savepoints(Transactions[C]):
    """Makes each piece of work a part of the user's transaction."""

    def __init__(self, driver: Driver[C], connection: C) -> None:
        super().__init__(driver)
        driver.check("transaction", connection)
        self._connection = connection

    async def transact(self, work: Callable[[C], Awaitable[T]]) -> T:
        connection, release = self._connection, f"RELEASE {_SAVEPOINT}"
        with alone(connection):
            if not await self.driver.join(connection):
                raise InvalidError.of("transaction", "has not begun")
            async with self.driver.bracket(
                connection, _SAVEPOINT, keep=release, undo=[f"ROLLBACK TO {_SAVEPOINT}", release]
            ):
                return await work(connection)
