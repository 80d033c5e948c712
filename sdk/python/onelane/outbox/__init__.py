"""Jobs that commit with your own rows.

Each is a row of `onelane_outbox`, which a relay turns into exactly one job if its transaction commits.
"""

from onelane.outbox._outbox import AsyncOutbox, Outbox

__all__ = ["AsyncOutbox", "Outbox"]
