import warnings

import tally
from celery import Celery
from celery.exceptions import SecurityWarning
from redis import Redis
from session import Setup


class CeleryDriver:
    def __init__(self, setup: Setup) -> None:
        url = f"redis://{setup['producers']}"
        self.redis = Redis.from_url(url)
        self.app = Celery(broker=url)
        self.app.conf.update(
            task_ignore_result=True,
            task_protocol=1,
            worker_disable_rate_limits=True,
            worker_enable_remote_control=False,
            worker_prefetch_multiplier=100,
        )
        self.task = self.app.task(tally.note, shared=False)

    def enqueue(self, numbers: range) -> None:
        with self.app.producer_or_acquire() as producer:
            for number in numbers:
                self.task.apply_async([tally.payload(number)], producer=producer)

    def work(self) -> None:
        warnings.simplefilter("ignore", SecurityWarning)  # about running as root
        self.app.Worker(
            pool="solo",
            concurrency=1,
            loglevel="ERROR",
            quiet=True,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        ).start()

    def counts(self) -> dict[str, int]:
        return {"unfinished": self.redis.llen("celery") + self.redis.hlen("unacked")}
