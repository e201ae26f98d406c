"""Measures the relay beside a baseline on Microsoft's JavaScript SDK, in one run."""

import argparse
import sys

import flows
from harness import Failure


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--events", type=int, default=800_000)
    parser.add_argument("--only", metavar="TEXT", help="the baseline, and flows with this name")
    arguments = parser.parse_args()
    try:
        flows.report(arguments.events, arguments.only)
    except Failure as error:
        print(f"The benchmark failed: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
