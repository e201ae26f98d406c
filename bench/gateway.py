"""Measures what matters on a small gateway: flash wear, one huge event, and a long history."""
import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Optional

from flows import HTTP
from harness import EMULATOR, HUB_SOURCE, Failure, Site, free_port, wait_for
from measure import telemetry
from meter import field, peak_megabytes

POSTS_PER_SECOND = 10
HUGE_BYTES = 32 << 20
QUICK_RETRY = "max_retry_pause_ms = 1000\n"
THIN_LINK = QUICK_RETRY + 'max_bandwidth = "16kB/s"'
BAD_EVENTS = 'schema = { n = "int" }\nmax_bad_in_a_row = 1000000\n'


class Gateway(Site):
    """A running relay with one source, which is HTTP unless `source` says otherwise."""

    def __init__(self, source: str = HTTP, databricks: str = QUICK_RETRY,
                 served_certificate: bool = False) -> None:
        super().__init__()
        if served_certificate:
            self.spawn("certifier", EMULATOR, "--tls", "--dir", str(self.folder / "served"))
            wait_for("a certificate", (self.folder / "served/emulator.env").exists)
        self.port = free_port()
        self.start("--partitions", "1", "--discard-rows")
        self.configure(source.replace("PORT", str(self.port)), databricks)
        self.pid = self.start_relay().pid
        wait_for("the relay", lambda: "running" in (self.folder / "relay.log").read_text())

    def post(self, bodies: list[bytes], kind: str = "application/json", pause: float = 0) -> None:
        began = time.monotonic()
        with socket.create_connection(("127.0.0.1", self.port)) as link:
            for number, body in enumerate(bodies):
                time.sleep(max(0, began + number * pause - time.monotonic()))
                link.sendall(f"POST /events HTTP/1.1\r\nHost: relay\r\nContent-Type: {kind}\r\n"
                             f"Content-Length: {len(body)}\r\n\r\n".encode() + body)
                reply = b""
                while b"}" not in reply:
                    reply += link.recv(4096) or b"}"
                if b" 200 " not in reply[:16]:
                    raise Failure(f"a POST was refused: {reply[:40]!r}")

    def total(self, member: str) -> int:
        return sum(lane[member] for lane in self.lanes())

    def written(self) -> int:
        return field(self.pid, "io", "write_bytes")

    def rest(self) -> None:
        """Waits for the work that earlier events have left, so that it is not counted."""
        self.emulator("zerobus", {"outage": True})
        before = -1
        while before != self.written():
            before = self.written()
            time.sleep(16)  # the relay truncates and compacts every 15 s
        self.emulator("zerobus", {"outage": False})


def wear(backlog: int, interval_ms: int, seconds: int) -> str:
    """Each event is a request of its own, and the link drains about as fast as they come."""
    events = [telemetry(number) for number in range(5000)]
    senders = 100
    with closing(Gateway(databricks=THIN_LINK)) as site:
        with ThreadPoolExecutor(senders) as pool:
            share = backlog // senders
            list(pool.map(site.post, [[events[(sender * share + i) % 5000] for i in range(share)]
                                      for sender in range(senders)]))
        site.stop("relay")
        site.configure(HTTP.replace("PORT", str(site.port)), THIN_LINK,
                       f"min_sync_interval_ms = {interval_ms}")
        site.pid = site.start_relay().pid
        site.rest()
        before = site.written()
        # A sender can wait a second for its answer, so twenty of them each post every two seconds.
        with ThreadPoolExecutor(2 * POSTS_PER_SECOND) as pool:
            posts = []
            for sender in range(2 * POSTS_PER_SECOND):
                bodies = [telemetry(sender) for _ in range(seconds // 2)]
                posts.append(pool.submit(site.post, bodies, pause=2))
                time.sleep(1 / POSTS_PER_SECOND)
            for post in posts:
                post.result()
        per_event = (site.written() - before) / (seconds * POSTS_PER_SECOND)
        line = (f"{backlog} pending, min_sync_interval_ms = {interval_ms}: "
                f"{per_event * POSTS_PER_SECOND * 86400 / 1e9:.1f} GB written a day")
        if backlog == 0:
            return line
        stored = site.total("pending_bytes") / site.total("pending_events") / len(events[0])
        return f"{line}; the backlog takes {stored:.2f} of its payload"


def huge_event(name: str, source: str, body: Optional[bytes]) -> None:
    with closing(Gateway(source)) as site:
        if body is None:
            site.emulator("eventhubs", {"max_message_bytes": HUGE_BYTES})
            site.emulator("hubs/events", {"generate": 1})
        else:
            site.post([b'{"n":1}'])
        wait_for("the first row", lambda: site.table()["rows"] == 1)
        usual = peak_megabytes(site.pid)
        if body is None:
            site.emulator("hubs/events", {"generate": 1, "size": HUGE_BYTES - 4096, "random": True})
        else:
            site.post([body])
        wait_for("the huge event", lambda: site.total("acked") == 1)
        site.forebay("deadletter", "ls")
        extra = peak_megabytes(site.pid) - usual
        print(f"One event of 32 MiB, {name}: {extra:.0f} MB above the usual {usual:.0f}, "
              f"or {extra * 1e6 / HUGE_BYTES:.1f} times the event", flush=True)


def retry_seconds(letters: int) -> float:
    with closing(Gateway(HTTP + BAD_EVENTS)) as site:
        site.post([b"bad\n" * 1000] * (letters // 1000), "application/x-ndjson")
        wait_for("the dead letters", lambda: site.total("pending_events") == 0)
        began = time.monotonic()
        if len(site.forebay("deadletter", "retry", "--all", "--json").splitlines()) != letters:
            raise Failure("not every dead letter was retried")
        return time.monotonic() - began


def history(retries: int) -> None:
    with closing(Gateway(HTTP + BAD_EVENTS)) as site:
        def cost_of_a_post() -> float:
            wait_for("the lanes to end", lambda: len(site.lanes()) == 1)
            site.post([b'{"n":1}'] * 300)
            site.rest()
            before = site.written()
            site.post([b'{"n":1}'] * 100, pause=1 / POSTS_PER_SECOND)
            return (site.written() - before) / 100
        site.post([b"bad"])
        first = cost_of_a_post()
        done = 0
        while done < retries:
            done += len(site.forebay("deadletter", "retry", "--all", "--json").splitlines())
        print(f"A POST writes {first / 1000:.0f} KB at first, and {cost_of_a_post() / 1000:.0f} KB "
              f"after {retries} retries", flush=True)


def report(seconds: int) -> None:
    print(f"{POSTS_PER_SECOND} POSTs a second of one 1 KB event each, for {seconds} s:", flush=True)
    cases = [(0, 0), (20_000, 0), (200_000, 0), (0, 1000), (20_000, 1000), (200_000, 1000)]
    with ThreadPoolExecutor(len(cases)) as pool:
        for line in pool.map(lambda case: wear(case[0], case[1], seconds), cases):
            print("  " + line, flush=True)
    large = HTTP + 'max_request_size = "32MiB"\n'
    huge_event("by HTTP", large, os.urandom(HUGE_BYTES))
    text = json.dumps({"n": 1, "s": os.urandom(HUGE_BYTES // 2 - 16).hex()}).encode()
    huge_event("by HTTP as a typed row", large + 'schema = { n = "int", s = "string" }', text)
    huge_event("from a hub", HUB_SOURCE, None)
    few, many = retry_seconds(10_000), retry_seconds(100_000)
    print(f"deadletter retry --all: {few:.2f} s for 10,000, and {many:.2f} s for 100,000")
    history(1000)
