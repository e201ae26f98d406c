"""Measures what many sources cost, and what one answer to a sender costs."""
import os
import socket
import statistics
import threading
import time
from contextlib import closing
from pathlib import Path

from flows import HTTP
from gateway import Gateway
from harness import TABLE, Failure, wait_for
from measure import telemetry
from meter import cpu_seconds, field, peak_megabytes

REQUESTS = 3000
LINES = 100
SENDERS = 4


def exchange(link: socket.socket, request: bytes) -> None:
    link.sendall(request)
    reply = b""
    while b"}" not in reply:
        reply += link.recv(4096) or b"}"
    if b" 200 " not in reply[:16]:
        raise Failure(f"a POST was refused: {reply[:40]!r}")


def request_to(path: str, kind: str, body: bytes) -> bytes:
    return (f"POST {path} HTTP/1.1\r\nHost: relay\r\nContent-Type: {kind}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n").encode() + body


def through_sources(count: int, lines: int) -> tuple[float, int]:
    """The CPU seconds and threads that the same requests take, spread over `count` sources."""
    others = "".join(f'\n[sources.s{i}]\ntable = "{TABLE}"\n{HTTP}path = "/{i}"\n'
                     for i in range(1, count))
    with closing(Gateway(f'{HTTP}path = "/0"\n{others}')) as site:
        body = b"".join(telemetry(number) for number in range(lines))
        requests = [request_to(f"/{i}", "application/x-ndjson", body) for i in range(count)]

        def send(first: int, total: int) -> None:
            with socket.create_connection(("127.0.0.1", site.port)) as link:
                for number in range(first, total, SENDERS):
                    exchange(link, requests[number % count])

        def deliver(total: int) -> None:
            expected = site.table().get("rows", 0) + total * lines
            for first in range(SENDERS):
                threading.Thread(target=send, args=(first, total), daemon=True).start()
            wait_for("every row", lambda: site.table().get("rows") == expected)
        deliver(count)  # opens every stream
        before = cpu_seconds(site.pid)
        deliver(REQUESTS)
        seconds, threads = cpu_seconds(site.pid) - before, field(site.pid, "status", "Threads")
        print(f"  {count} sources: {seconds:.2f} s of CPU, {threads} threads, "
              f"{len(os.listdir(f'/proc/{site.pid}/fd'))} descriptors, "
              f"{peak_megabytes(site.pid):.0f} MB", flush=True)
        return seconds, threads


def serve_with_one_sync(listener: socket.socket, file: Path) -> None:
    """The least that a durable server does: it appends each request, syncs, and answers."""
    link, _ = listener.accept()
    with link, open(file, "ab", buffering=0) as log:
        while request := link.recv(1 << 16):
            log.write(request)
            os.fdatasync(log.fileno())
            link.sendall(b"HTTP/1.1 200 OK\r\n\r\n{}")


def lone_sender() -> None:
    """The two servers take turns, so that both meet the same disk."""
    with closing(Gateway()) as site, socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve_with_one_sync, args=(listener, site.folder / "least"),
                         daemon=True).start()
        links = [socket.create_connection(address)
                 for address in (("127.0.0.1", site.port), listener.getsockname())]
        seconds: list[list[float]] = [[], []]
        before = site.written()
        for _ in range(10):
            for link, taken in zip(links, seconds):
                for number in range(REQUESTS // 10):
                    request = request_to("/events", "application/json", telemetry(number))
                    began = time.perf_counter()
                    exchange(link, request)
                    taken.append(time.perf_counter() - began)
        written = (site.written() - before) / REQUESTS
        wait_for("every row", lambda: site.table()["rows"] == REQUESTS)
        for link in links:
            link.close()
        relay, least = (statistics.median(taken) for taken in seconds)
        print(f"One sender that waits for each answer: {relay * 1e6:.0f} us, or "
              f"{relay / least:.2f} times a round trip and one fdatasync; "
              f"{written / 1024:.1f} KiB written for each", flush=True)


def report() -> None:
    lone_sender()
    for lines in (1, LINES):
        print(f"{REQUESTS} requests, each with {lines} KB of events:")
        few, many = through_sources(10, lines), through_sources(100, lines)
        print(f"  100 against 10: {many[0] / few[0]:.2f} times the CPU, and "
              f"{many[1] - few[1]} more threads", flush=True)
