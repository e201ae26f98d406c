"""Measures the relay beside a baseline on Microsoft's JavaScript SDK, in one run."""

import argparse
import sys

import bounds
import flows
from harness import Failure


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--events", type=int, default=800_000)
    parser.add_argument("--only", metavar="TEXT", help="the baseline, and flows with this name")
    parser.add_argument("--bounds", action="store_true",
                        help="instead: memory, descriptors and start-up under a large backlog")
    parser.add_argument("--gigabytes", type=float, default=10, help="of that backlog's events")
    parser.add_argument("--cycles", type=int, default=200_000, help="single-event ack cycles")
    arguments = parser.parse_args()
    try:
        if arguments.bounds:
            bounds.report(arguments.gigabytes, arguments.cycles)
        else:
            flows.report(arguments.events, arguments.only)
    except Failure as error:
        print(f"The benchmark failed: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
