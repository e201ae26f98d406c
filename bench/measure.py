"""Runs one flow with the real programs, and checks that every event arrives once."""
import http.client
import json
import os
import signal
import subprocess
import threading
import time
from dataclasses import dataclass
from typing import Callable, Optional

from flows import HTTP, QUEUE, Flow
from harness import ROOT, TABLE, Failure, Site, free_port, wait_for
from meter import cpu_seconds, field, peak_megabytes

# The emulator keeps its hub in memory, so a backlog is made a part at a time.
CHUNK = 400_000
PACED_SECONDS = 8


@dataclass
class Figures:
    events_per_second: float
    cpu_us: float  # like the next, for each event
    emulator_us: float
    peak_megabytes: float
    written: float  # like the next, for each byte of payload
    stored: Optional[float] = None
    latency_ms: Optional[tuple[int, int]] = None
    row_bytes_per_second: float = 0


class Run:
    def __init__(self, site: Site, flow: Flow, events: int) -> None:
        self.site = site
        self.flow = flow
        self.events = events
        self.port = free_port()
        self.pid = 0
        site.start("--partitions", str(flow.partitions), "--discard-rows", *["--tls"] * flow.tls)
        site.configure(flow.source.replace("PORT", str(self.port)), flow.databricks)
        site.emulator("zerobus", flow.zerobus)

    def start(self) -> None:
        if self.flow.baseline:
            self.pid = self.site.spawn("relay", "node", str(ROOT / "bench/baseline.js"), TABLE).pid
        else:
            self.pid = self.site.start_relay().pid

    def generate(self, count: int, first: int = 0) -> None:
        fill = {"generate": count, "first": first, "size": self.flow.event_bytes}
        if self.flow.source == QUEUE:
            self.site.emulator("queue", {**fill, "delay_ms": 20})
        else:
            self.site.emulator("hubs/events", {**fill, "random": self.flow.random})

    def wait_for_line(self, text: str) -> None:
        wait_for("the relay", lambda: text in (self.site.folder / "relay.log").read_text())

    def rows(self) -> int:
        return self.site.table()["rows"]

    def total(self, member: str) -> int:
        return sum(lane[member] for lane in self.site.lanes())

    def sample(self, done: Callable[[], int]) -> list[float]:
        emulator = self.site.processes["emulator"].pid
        return [done(), time.monotonic(), cpu_seconds(self.pid), cpu_seconds(emulator),
                field(self.pid, "io", "write_bytes"), self.site.table().get("bytes", 0)]

    def watch(self, done: Callable[[], int], until: int) -> list[float]:
        """What it takes to get from now to `until`, in the terms of sample()."""
        before = self.sample(done)
        wait_for("every event", lambda: done() >= until, 900)
        return [b - a for a, b in zip(before, self.sample(done))]

    def figures(self, spent: list[float]) -> Figures:
        count, seconds, cpu, emulator_cpu, written, row_bytes = spent
        if count < self.events / 2:
            raise Failure(f"--events is too small to measure {self.flow.name}")
        figures = Figures(count / seconds, cpu / count * 1e6, emulator_cpu / count * 1e6,
                          peak_megabytes(self.pid), written / count / self.flow.event_bytes,
                          row_bytes_per_second=row_bytes / seconds)
        if not self.flow.baseline:
            figures.stored = self.total("appended_bytes") / self.events / self.flow.event_bytes
        return figures

    def deliver(self) -> Figures:
        """The clock starts at the first row, so that neither program pays for starting up."""
        wait_for("the first row", lambda: self.rows() > 0)
        figures = self.figures(self.watch(self.rows, self.events))
        table = self.site.table()
        distinct = table["rows" if self.flow.source in (QUEUE, HTTP) else "distinct_positions"]
        if table["rows"] != self.events or distinct != self.events:
            raise Failure(f"{self.flow.name} did not deliver every event once")
        return figures

    def post_all(self, body: bytes, requests: int) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        for _ in range(requests):
            connection.request("POST", "/events", body, {"Content-Type": "application/x-ndjson"})
            connection.getresponse().read()

    def live(self) -> dict[str, Figures]:
        if self.flow.source != HTTP:
            self.generate(self.events)
            self.start()
            return {self.flow.name: self.deliver()}
        senders, lines = 8, 500
        requests = max(1, self.events // senders // lines)
        self.events = senders * lines * requests
        body = b"".join(telemetry(number) for number in range(lines))
        self.start()
        self.wait_for_line("running")
        for _ in range(senders):
            threading.Thread(target=self.post_all, args=(body, requests), daemon=True).start()
        return {self.flow.name: self.deliver()}

    def backlog(self) -> dict[str, Figures]:
        self.site.emulator("zerobus", {"outage": True})
        relay = self.site.start_relay()
        self.pid = relay.pid
        self.wait_for_line("connected to hub")
        spent = [0.0] * 6
        for first in range(0, self.events, CHUNK):
            count = min(CHUNK, self.events - first)
            # It waits, so that the time to make the events is not counted as its own.
            relay.send_signal(signal.SIGSTOP)
            self.generate(count, first)
            relay.send_signal(signal.SIGCONT)
            part = self.watch(lambda: self.total("pending_events"), first + count)
            spent = [a + b for a, b in zip(spent, part)]
            self.site.emulator(
                "hubs/events", {"expire_through": (first + count) // self.flow.partitions - 2})
        fill = self.figures(spent)
        self.site.stop("relay")
        subprocess.run(["sync", "-f", self.site.folder], check=True)
        for file in (self.site.folder / "log").glob("*.blob"):
            with open(file, "rb") as opened:
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        self.site.emulator("zerobus", {"outage": False})
        self.start()
        return {f"{self.flow.name}: fill": fill, f"{self.flow.name}: drain": self.deliver()}

    def paced(self) -> dict[str, Figures]:
        self.start()
        self.generate(80)
        wait_for("the first rows", lambda: self.rows() == 80)
        self.site.emulator("zerobus", {"forget_latencies": True})
        self.events = 80 + 1000 * PACED_SECONDS
        url = self.site.settings["DATABRICKS_WORKSPACE_URL"]
        connection = http.client.HTTPConnection(url.removeprefix("http://"))
        before, began = self.sample(self.rows), time.monotonic()
        for tick in range(500 * PACED_SECONDS):
            time.sleep(max(0, began + tick / 500 - time.monotonic()))
            order = json.dumps({"generate": 2, "first": 2 * tick})
            connection.request("POST", "/emulator/hubs/events", order)
            connection.getresponse().read()
        wait_for("every event", lambda: self.site.table()["distinct_positions"] == self.events)
        figures = self.figures([b - a for a, b in zip(before, self.sample(self.rows))])
        table = self.site.table()
        figures.latency_ms = (table["latency_p50_ms"], table["latency_p99_ms"])
        return {self.flow.name: figures}


def telemetry(number: int) -> bytes:
    """A line of about 1 KB, much like the emulator's events."""
    values = [int.from_bytes(os.urandom(2), "big") / 1000 for _ in range(19)]
    sensors = [{"name": f"temperature-{i}", "value": v, "unit": "C"} for i, v in enumerate(values)]
    event = {"event_id": f"e{number}", "device": f"pump-{number % 200}", "sensors": sensors}
    return json.dumps(event, separators=(",", ":")).encode() + b"\n"


def measure(flow: Flow, asked: int) -> dict[str, Figures]:
    """By the name of each row of the table that the flow gives."""
    site = Site()
    try:
        run = Run(site, flow, int(asked * flow.share))
        return {"live": run.live, "backlog": run.backlog, "paced": run.paced}[flow.kind]()
    finally:
        site.close()
