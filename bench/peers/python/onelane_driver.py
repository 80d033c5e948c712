import tally
from session import Setup

from onelane import Client

KIND = "bench"


class OnelaneDriver:
    def __init__(self, setup: Setup) -> None:
        self.url = f"http://{setup['producers']}"
        self.keys = setup["load"]["keys"]
        self.concurrency = setup["settings"]["concurrency"]

    def enqueue(self, numbers: range) -> None:
        with Client(self.url) as client:
            client.enqueue_many(
                [{"kind": KIND, "payload": tally.payload(n), "key": f"key-{n % self.keys}"} for n in numbers]
            )

    def work(self) -> None:
        with Client(self.url) as client:
            client.worker({KIND: lambda job: tally.note(job.payload)}, concurrency=self.concurrency).run()
