"""Shows that memory, descriptors, start-up and speed do not depend on the backlog or on age."""

import os
import signal
import time
from typing import Callable

from harness import HUB_SOURCE, Failure, Site, wait_for
from meter import cpu_seconds, field, peak_megabytes

CHUNK = 400_000


def total(site: Site, member: str) -> int:
    return sum(lane[member] for lane in site.lanes())


class Watch:
    """The most descriptors seen in the relay, over the waits made through it."""

    def __init__(self, site: Site) -> None:
        self.pid = site.processes["relay"].pid
        self.descriptors = 0

    def until(self, what: str, condition: Callable[[], bool]) -> None:
        def look() -> bool:
            self.descriptors = max(self.descriptors, len(os.listdir(f"/proc/{self.pid}/fd")))
            return condition()
        wait_for(what, look, 1800)

    def say(self, what: str) -> None:
        print(f"{what}: {peak_megabytes(self.pid):.0f} MB, {self.descriptors} descriptors",
              flush=True)


def time_start(site: Site) -> float:
    log = site.folder / "relay.log"
    starts = log.read_text().count("the log is in")
    began = time.monotonic()
    site.start_relay()
    wait_for("the relay", lambda: log.read_text().count("the log is in") > starts)
    return time.monotonic() - began


def time_seeks(site: Site, middle: int, state: str) -> None:
    took = []
    for start in (("--from", str(middle)), ("--since", "20s")):
        began = time.monotonic()
        if not site.forebay("wal", "cat", "telemetry", "17", *start, "--limit", "1"):
            raise Failure(f"wal cat {start[0]} found nothing")
        took.append(time.monotonic() - began)
    print(f"wal cat, with the relay {state}: {took[0]:.2f} s by sequence, {took[1]:.2f} s by time")


def backlog(site: Site, gigabytes: float) -> None:
    site.start("--partitions", "32", "--discard-rows")
    site.configure()
    site.emulator("zerobus", {"outage": True})
    site.start_relay()
    watch = Watch(site)
    events = 0
    while events < gigabytes * 1e6:
        # The emulator keeps its hub in memory, so it gets a part at a time.
        site.emulator("hubs/events", {"generate": CHUNK, "first": events, "size": 1024})
        events += CHUNK
        watch.until("the fill", lambda: total(site, "pending_events") == events)
        site.emulator("hubs/events", {"expire_through": events // 32 - 2})
    watch.say(f"Filling 32 partitions with {events} events of 1 KB "
              f"({total(site, 'pending_bytes') / 1e9:.1f} GB stored)")
    time_seeks(site, events // 64, "running")
    site.stop("relay", signal.SIGKILL)
    time_seeks(site, events // 64, "killed")

    site.emulator("zerobus", {"outage": False, "ack_delay_ms": 30_000})
    print(f"Ready {time_start(site):.2f} s after a SIGKILL and a start")
    watch = Watch(site)
    watch.until("two rounds of acks", lambda: site.table()["rows"] > 80_000)
    watch.say("Draining into a sink whose acks take 30 s")
    site.emulator("zerobus", {"ack_delay_ms": 0})
    watch.until("the drain", lambda: site.table()["distinct_positions"] == events)
    watch.say("Draining the rest at full speed")

    watch.until("truncation", lambda: total(site, "truncated") == events - 32)
    time.sleep(20)
    before = field(watch.pid, "io", "write_bytes")
    time.sleep(35)
    print(f"Idle for 35 s: {field(watch.pid, 'io', 'write_bytes') - before} bytes written")


def large_events(site: Site) -> None:
    site.start("--partitions", "32", "--discard-rows")
    site.configure(HUB_SOURCE)
    site.emulator("hubs/events", {"generate": 1000, "size": 1_000_000})
    site.start_relay()
    watch = Watch(site)
    watch.until("every event", lambda: site.table()["distinct_positions"] == 1000)
    watch.say("1,000 events of 1 MB")


def ack_cycles(site: Site, cycles: int) -> None:
    """Each event is a block, a request and an ack of its own, with one in flight at a time."""
    site.start("--partitions", "1", "--discard-rows")
    site.configure(HUB_SOURCE + "max_batch_size = 1",
                   'max_batch_rows = 1\nmax_in_flight_bytes = "1KiB"')
    pid = site.start_relay().pid
    rates, costs = [], []
    for tenth in range(1, 11):
        began, cpu = time.monotonic(), cpu_seconds(pid)
        site.emulator("hubs/events", {"generate": cycles // 10, "size": 1024})
        wait_for("a tenth", lambda: site.table()["rows"] == cycles // 10 * tenth, 600)
        rates.append(cycles // 10 / (time.monotonic() - began))
        costs.append(cpu_seconds(pid) - cpu)
    print(f"{cycles} single-event ack cycles: the last tenth ran at {rates[-1] / rates[0]:.2f} "
          f"times the first tenth's {rates[0]:.0f} a second, "
          f"on {costs[-1] / costs[0]:.2f} of its CPU")


def report(gigabytes: float, cycles: int) -> None:
    steps: list[Callable[[Site], None]] = [
        lambda site: backlog(site, gigabytes), large_events, lambda site: ack_cycles(site, cycles)]
    for step in steps:
        site = Site()
        try:
            step(site)
        finally:
            site.close()
