"""Moves events from a source to a table, and measures what that costs."""

import signal
import time
from dataclasses import dataclass
from typing import Optional

from harness import HUB_SOURCE, ROOT, TABLE, Failure, Site, wait_for
from meter import cpu_seconds, peak_megabytes

TYPED = HUB_SOURCE + """\
columns = { identity = true }
schema = { event_id = "string", device = "string", time = "timestamp", reading = "double", \
sensors = "array<struct<name: string, value: double, unit: string>>" }
"""
QUEUE = """\
type = "queue"
queue_name = "jobs"
connection_string = "${QUEUE_CONNECTION_STRING}"
"""


@dataclass
class Flow:
    name: str
    source: str = HUB_SOURCE
    share: float = 1  # of the events asked for
    event_bytes: int = 1024
    partitions: int = 8


FLOWS = [
    Flow("baseline"),
    Flow("relay"),
    Flow("typed rows", TYPED, share=0.5),
    Flow("protobuf rows", TYPED + 'record_type = "protobuf"\n', share=0.125),
    Flow("queue, 20 ms away", QUEUE, share=0.025),
]


@dataclass
class Measurement:
    events_per_second: float
    cpu_us_per_event: float
    peak_megabytes: float
    emulator_cpu_us_per_event: float


def measure(flow: Flow, asked: int) -> Measurement:
    """Fills the source, then runs until all of it is in the table.

    The clock starts at the first delivered row, so neither side pays for starting up.
    """
    events = int(asked * flow.share)
    site = Site()
    try:
        site.start("--partitions", str(flow.partitions), "--discard-rows")
        site.configure(flow.source)
        fill = {"generate": events, "size": flow.event_bytes}
        if flow.source == QUEUE:
            site.emulator("queue", {**fill, "delay_ms": 20})
        else:
            site.emulator("hubs/events", fill)
        if flow.name == "baseline":
            pid = site.spawn("relay", "node", str(ROOT / "bench/baseline.js"), TABLE).pid
        else:
            pid = site.start_relay().pid
        emulator = site.processes["emulator"].pid

        def sample() -> list[float]:
            return [site.table()["rows"], time.monotonic(), cpu_seconds(pid), cpu_seconds(emulator)]

        def arrived() -> bool:
            if flow.source == QUEUE:
                return site.table()["rows"] >= events and not site.emulator()["queue"]["messages"]
            return site.table()["distinct_positions"] == events

        wait_for("the first row", lambda: site.table()["rows"] > 0)
        before = sample()
        wait_for("every event", arrived, 600)
        count, seconds, cpu, emulator_cpu = (b - a for a, b in zip(before, sample()))
        if site.table()["rows"] != events or count < events / 2:
            raise Failure(f"{flow.name} delivered duplicates, or --events is too small to measure")
        result = Measurement(count / seconds, cpu / count * 1e6, peak_megabytes(pid),
                             emulator_cpu / count * 1e6)
        site.stop("relay", signal.SIGTERM)
        return result
    finally:
        site.close()


def report(events: int, only: Optional[str]) -> None:
    print(f"Up to {events} JSON events of 1 KB over 8 partitions; fsync on, default settings")
    print(f"{'':20}{'events/s':>10}{'CPU us/event':>14}{'peak MB':>9}{'emulator us/event':>19}")
    results = {}
    for flow in FLOWS:
        if only is not None and only not in flow.name and flow.name != "baseline":
            continue
        result = results[flow.name] = measure(flow, events)
        print(f"{flow.name:20}{result.events_per_second:10.0f}{result.cpu_us_per_event:14.1f}"
              f"{result.peak_megabytes:9.0f}{result.emulator_cpu_us_per_event:19.1f}", flush=True)
    print("Every event arrived once.")
    if "relay" in results:
        relay, baseline = results["relay"], results["baseline"]
        print(f"The relay used {relay.cpu_us_per_event / baseline.cpu_us_per_event:.2f} of the "
              f"baseline's CPU per event, at "
              f"{relay.events_per_second / baseline.events_per_second:.1f} times its rate.")
