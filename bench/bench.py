"""Measures the relay beside a baseline on Microsoft's JavaScript SDK, in one run."""

import argparse
import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, TABLE, Failure, Site, wait_for

PARTITIONS = 8
EVENT_BYTES = 1024


@dataclass
class Measurement:
    events_per_second: float
    cpu_us_per_event: float
    peak_megabytes: float
    emulator_cpu_us_per_event: float


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid: int) -> float:
    kibibytes = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
    return int(kibibytes) * 1024 / 1e6


def measure(name: str, events: int) -> Measurement:
    """Fills the hub, then runs `name` until all of it is in the table.

    The clock starts at the first delivered row, so neither side pays for starting up.
    """
    site = Site()
    try:
        site.start("--partitions", str(PARTITIONS), "--discard-rows")
        site.configure()
        site.emulator("hubs/events", {"generate": events, "size": EVENT_BYTES})
        if name == "relay":
            pid = site.start_relay().pid
        else:
            pid = site.spawn(name, "node", str(ROOT / "bench/baseline.js"), TABLE).pid
        emulator = site.processes["emulator"].pid

        def sample() -> list[float]:
            return [site.table()["rows"], time.monotonic(), cpu_seconds(pid), cpu_seconds(emulator)]

        wait_for("the first row", lambda: site.table()["rows"] > 0)
        before = sample()
        wait_for("every event", lambda: site.table()["distinct_positions"] == events, 600)
        count, seconds, cpu, emulator_cpu = (b - a for a, b in zip(before, sample()))
        if site.table()["rows"] != events or count < events / 2:
            raise Failure(f"{name} delivered duplicates, or --events is too small to measure")
        result = Measurement(count / seconds, cpu / count * 1e6, peak_megabytes(pid),
                             emulator_cpu / count * 1e6)
        site.stop(name, signal.SIGTERM)
        return result
    finally:
        site.close()


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--events", type=int, default=800_000)
    events = parser.parse_args().events
    print(f"{events} JSON events of 1 KB over {PARTITIONS} partitions; fsync on, default settings")
    print(f"{'':10}{'events/s':>10}{'CPU us/event':>14}{'peak MB':>9}{'emulator us/event':>19}")
    results = {}
    for name in ("baseline", "relay"):
        try:
            result = results[name] = measure(name, events)
        except Failure as error:
            print(f"The benchmark failed: {error}", file=sys.stderr)
            return 1
        print(f"{name:10}{result.events_per_second:10.0f}{result.cpu_us_per_event:14.1f}"
              f"{result.peak_megabytes:9.0f}{result.emulator_cpu_us_per_event:19.1f}", flush=True)
    relay, baseline = results["relay"], results["baseline"]
    print(f"Every event arrived once. The relay used "
          f"{relay.cpu_us_per_event / baseline.cpu_us_per_event:.2f} of the baseline's CPU per "
          f"event, at {relay.events_per_second / baseline.events_per_second:.1f} times its rate.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
