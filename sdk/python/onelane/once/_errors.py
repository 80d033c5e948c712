"""The refusals of an effect."""

from onelane._errors import InvalidError, OnelaneError


class StaleFenceError(OnelaneError):
    """A newer holder has written to the scope. Nothing was applied. Let it leave the handler, and the job reruns."""

    code = "stale_fence"


class IdReusedError(OnelaneError):
    """The id has a receipt that is, or may be, that of a different effect. Nothing was applied."""

    code = "id_reused"


class OverMaxError(OnelaneError):
    """An increment would take a counter past its `max`. Nothing was applied, and the id can be used again."""

    code = "over_max"


class Conflict(Exception):
    """A try lost a race and changed nothing, so it can be made again."""


def transaction_ended() -> InvalidError:
    return InvalidError.of(
        "write", "ended the transaction: it must raise every database error, and neither commit nor roll back"
    )
