"""Measures 10,000 OPC UA tags that change every second, beside a client of node-opcua's that only
receives them, and the bytes that a float reading takes in the log and on the link."""
import json
import time
from contextlib import closing

from harness import ROOT, Failure, Site, free_port, wait_for
from meter import cpu_seconds, peak_megabytes
from wire import ARROW, MeteredSite

TAGS = 10_000
SECONDS = 30


def serve(site: Site, port: int) -> None:
    settings = {"port": port, "controlPort": free_port(), "folder": str(site.folder),
                "counters": 0, "floats": TAGS, "periodMs": 1000}
    site.spawn("server", "node", str(ROOT / "tests/support/opcua_server.js"), json.dumps(settings))
    wait_for("the server", lambda: "ready" in (site.folder / "server.log").read_text())


def peer_cpu_us(site: Site, port: int) -> float:
    """For each value that it receives."""
    log = site.folder / "peer.log"
    pid = site.spawn("peer", "node", str(ROOT / "bench/opcua_client.js"), str(port), str(TAGS),
                     str(site.folder)).pid

    def received() -> int:
        counts = [line for line in log.read_text().splitlines() if line.isdigit()]
        return int(counts[-1]) if counts else 0

    wait_for("node-opcua's client", lambda: received() > 10 * TAGS)
    values, spent = received(), cpu_seconds(pid)
    time.sleep(SECONDS)
    cpu_us = (cpu_seconds(pid) - spent) / (received() - values) * 1e6
    print(f"node-opcua's client takes {cpu_us:.1f} us for each value, and "
          f"{peak_megabytes(pid):.0f} MB", flush=True)
    site.stop("peer")
    return cpu_us


def report() -> None:
    port = free_port()
    source = (f'type = "opcua"\nendpoint = "opc.tcp://127.0.0.1:{port}"\n'
              "sampling_interval_ms = 0\nqueue_size = 600\n"
              + "".join(f'tags."Line/Level{i}" = "nsu=urn:press;s=Level{i}"\n'
                        for i in range(TAGS)))
    with closing(MeteredSite(ARROW, kind=source)) as site:
        serve(site, port)
        with site.config.open("a") as config:
            config.write('server_certificate_file = "server.der"\n')
        peer_us = peer_cpu_us(site, port)
        site.stop("server")
        (site.folder / "server.log").unlink()
        serve(site, port)
        pid = site.start_relay().pid
        wait_for("the first rows", lambda: site.table()["rows"] > 10 * TAGS)
        spent, rows, carried = cpu_seconds(pid), site.table()["rows"], site.carried()
        time.sleep(SECONDS)
        rows = site.table()["rows"] - rows
        cpu_us = (cpu_seconds(pid) - spent) / rows * 1e6
        print(f"The relay delivers {rows / SECONDS:.0f} values a second in "
              f"{peak_megabytes(pid):.0f} MB. Each takes {cpu_us:.1f} us, "
              f"{cpu_us / peer_us:.2f} of the client's, and "
              f"{(site.carried() - carried) / rows:.1f} bytes on the link", flush=True)
        site.forebay("pause")
        wait_for("a backlog", lambda: int(site.lanes()[0]["pending_events"]) >= 10)
        site.stop("relay")
        values = site.forebay("wal", "cat", "--pending", "--row").count("\n")
        print(f"{site.lanes()[0]['pending_bytes'] / values:.1f} bytes for each value in the log")
        if "LOST" in (site.folder / "relay.log").read_text():
            raise Failure("some values were lost")
