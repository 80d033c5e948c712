import tally
from redis import Redis
from rq import Queue, SimpleWorker
from session import Setup


class RQDriver:
    def __init__(self, setup: Setup) -> None:
        self.queue = Queue(connection=Redis.from_url(f"redis://{setup['producers']}"))

    def enqueue(self, numbers: range) -> None:
        self.queue.enqueue_many(
            [Queue.prepare_data(tally.note, [tally.payload(number)], result_ttl=0) for number in numbers]
        )

    def work(self) -> None:
        # The default worker forks for each job.
        worker = SimpleWorker([self.queue], connection=self.queue.connection, log_job_description=False)
        worker.work(logging_level="ERROR")

    def counts(self) -> dict[str, int]:
        return {
            "unfinished": self.queue.count + self.queue.started_job_registry.count,
            "retained": self.queue.finished_job_registry.count,
        }
