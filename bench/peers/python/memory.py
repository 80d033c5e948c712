"""Drains a queue, and prints a line each time that ../sdk_memory.go is to measure it."""

import itertools
import os
import sys

from onelane import Client, Job

url = sys.argv[1]
jobs, keys, samples = map(int, sys.argv[2:])
next_of_key = list(range(keys))
handled = itertools.count(1)


def bench(job: Job) -> None:
    number = int(job.payload)
    if number != next_of_key[number % keys]:
        print(f"job {number} ran twice, or out of order", file=sys.stderr)
        os._exit(1)
    next_of_key[number % keys] += keys
    if next(handled) * samples % jobs < samples:
        os.write(sys.stdout.fileno(), b"\n")


with Client(url) as client:
    client.worker({"bench": bench}, concurrency=100).run()
