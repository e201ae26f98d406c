"""Measures the relay as an MQTT broker: its rate beside Mosquitto's, the wait for one PUBACK, and
the memory of 1,000 TLS clients."""
import os
import resource
import socket
import ssl
import statistics
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path

from harness import PROGRAMS, Failure, Site, free_port, wait_for
from meter import peak_megabytes

SECONDS = 5
TLS_CLIENTS = 1000


def publish(port: int, clients: int, in_flight: int, topic: str = "plant") -> tuple[int, int]:
    """Messages a second, and the median microseconds to a PUBACK."""
    numbers = map(str, (port, clients, in_flight, SECONDS))
    rate, wait = subprocess.check_output([PROGRAMS / "publishers", *numbers, topic]).split()
    return int(rate), int(wait)


def sync_microseconds(folder: Path) -> float:
    """The median of an append and its fdatasync, as the log makes them."""
    waits = []
    with open(folder / "syncs", "ab", buffering=0) as file:
        for _ in range(2000):
            began = time.monotonic()
            file.write(b"x" * 400)
            os.fdatasync(file.fileno())
            waits.append(time.monotonic() - began)
    return statistics.median(waits) * 1e6


def start(site: Site, keys: str = "") -> tuple[int, int]:
    """Returns the relay's port and process id."""
    port = free_port()
    site.configure(f'type = "mqtt"\nlisten = "127.0.0.1:{port}"\ntopics = ["plant"]\n{keys}')
    pid = site.start_relay().pid
    wait_for("the relay", lambda: "relay: running" in (site.folder / "relay.log").read_text())
    return port, pid


def drain(site: Site) -> None:
    wait_for("the backlog", lambda: not site.lanes()[0]["pending_events"], 600)


def compare() -> None:
    with closing(Site()) as site:
        site.start("--discard-rows")
        peer = site.start_broker()
        port, _ = start(site)
        _, round_trip = publish(port, 1, 1, topic="unlogged")
        sync = sync_microseconds(site.folder)
        for delivering in (True, False):
            how = "while it delivers" if delivering else "with delivery paused"
            site.forebay("resume" if delivering else "pause")
            _, wait = publish(port, 1, 1)
            print(f"A lone PUBACK, {how}: {wait} us, {wait / (round_trip + sync):.2f} of a round "
                  f"trip ({round_trip} us) and a sync ({sync:.0f} us)", flush=True)
            for in_flight in (1, 20):
                if delivering:
                    drain(site)
                theirs, _ = publish(peer, 100, in_flight)
                ours, _ = publish(port, 100, in_flight)
                print(f"100 publishers with {in_flight} in flight, {how}: {ours} a second, "
                      f"{ours / theirs:.2f} of Mosquitto's", flush=True)


def packet(first: int, *fields: bytes) -> bytes:
    return bytes([first, sum(map(len, fields))]) + b"".join(fields)


def text(value: str) -> bytes:
    return len(value).to_bytes(2, "big") + value.encode()


def crowd() -> None:
    """Each client logs in, subscribes to a topic of its own, and publishes ten messages."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with closing(Site()) as site, ExitStack() as sockets:
        site.start("--discard-rows")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                        "/CN=b", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "broker.key",
                        "-out", "broker.pem"], cwd=site.folder, check=True, capture_output=True)
        port, pid = start(site, 'certificate_file = "broker.pem"\nkey_file = "broker.key"\n'
                                'users.u = { password = "p", publish = "#", subscribe = "#" }')
        trust = ssl.create_default_context(cafile=site.folder / "broker.pem")
        clients = []
        for number in range(TLS_CLIENTS):
            client = sockets.enter_context(trust.wrap_socket(
                socket.create_connection(("127.0.0.1", port)), server_hostname="127.0.0.1"))
            client.sendall(packet(0x10, text("MQTT"), b"\x04\xc0\0\0", text(f"c{number}"),
                                  text("u"), text("p"))
                           + packet(0x82, b"\0\x01", text(f"orders/{number}"), b"\x01"))
            clients.append(client)
        for message in range(1, 11):
            for client in clients:
                client.sendall(packet(0x32, text("plant"), bytes([0, message]), b"x" * 100))
            wait_for("the rows", lambda: site.table()["rows"] >= message * TLS_CLIENTS)
        if site.table()["rows"] != 10 * TLS_CLIENTS:
            raise Failure("not every message arrived once")
        print(f"{TLS_CLIENTS} TLS clients: {peak_megabytes(pid):.0f} MB at most", flush=True)


def report() -> None:
    compare()
    crowd()
