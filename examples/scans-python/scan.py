"""Sends one scan to counter.py, and prints its order's total just after it.

A scanner names each scan, so it can repeat one until it is answered.
"""

import argparse
from dataclasses import dataclass

from onelane import Client, Kind


@dataclass
class Scan:
    order: str
    qty: int


COUNT = Kind("count", Scan, queue="scans", key=lambda scan: f"order:{scan.order}")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("order")
    parser.add_argument("scan")
    parser.add_argument("pieces", type=int)
    args = parser.parse_args()
    with Client() as client:
        job = client.enqueue(COUNT, Scan(args.order, args.pieces), request_id=args.scan)
        print(client.result(job.id))
