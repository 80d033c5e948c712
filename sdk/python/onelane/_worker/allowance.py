"""How much the keeper may claim."""

from .. import _wire
from .settings import Settings

_MAX_CLAIM = 500


class Allowance:
    """Counts runs and jobs since the start: what the parent has room for, and what is delivered or asked for."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._allowed_runs = self._allowed_jobs = 0
        self._taken_runs = self._taken_jobs = 0
        self._asked_jobs = 0

    def allow(self, runs: int, jobs: int) -> None:
        self._allowed_runs, self._allowed_jobs = runs, jobs

    def reserve(self, free_rows: int) -> _wire.ExchangeClaim | None:
        """Make a claim for what the parent can start, and no other claim has asked for."""
        settings = self._settings
        jobs = min(self._allowed_jobs - self._taken_jobs, free_rows - self._asked_jobs, _MAX_CLAIM)
        runs = min(self._allowed_runs - self._taken_runs, jobs)
        if runs <= 0:
            return None
        jobs = min(jobs, runs * settings.per_key)
        self._taken_runs += runs
        self._taken_jobs += jobs
        self._asked_jobs += jobs
        return {
            "queues": settings.queues,
            "weights": settings.weights,
            "lease": f"{settings.lease:.6f}s",
            "per_key": settings.per_key,
            "max": jobs,
            "max_runs": runs,
        }

    def answered(self, claim: _wire.ExchangeClaim, delivered: list[_wire.LeasedJob]) -> None:
        self._taken_runs += sum("follows" not in job for job in delivered) - claim["max_runs"]
        self._taken_jobs += len(delivered) - claim["max"]
        self._asked_jobs -= claim["max"]
