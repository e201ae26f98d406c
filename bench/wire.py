"""Counts the bytes that the relay puts on a link: for each byte of payload, and while idle."""

import json
import random
import re
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from bounds import total
from flows import TRUST
from harness import HUB_SOURCE, ROOT, Site, free_port, wait_for

ARROW = 'record_type = "arrow"\n'
SMALL_TYPED = ('schema = { device = "string", seq = "bigint", time = "timestamp", '
               'value = "double", unit = "string" }\n')


def small_events(first: int, count: int) -> list[str]:
    """Readings of about 100 bytes from 200 devices, ten a second."""
    chance = random.Random(first)
    return [json.dumps({
        "device": f"pump-{chance.randrange(200):03}", "seq": 1_000_000 + n,
        "time": time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(1.77e9 + n // 10))
        + f".{n % 10}{chance.randrange(100):02}Z",
        "value": round(chance.gauss(50, 10), 3), "unit": "degC"}, separators=(",", ":"))
        for n in range(first, first + count)]


class MeteredSite(Site):
    """Its way to Zerobus goes through a link that counts the bytes of the TCP stream."""

    def __init__(self, source: str, databricks: str = "", partitions: int = 4,
                 kind: str = HUB_SOURCE + TRUST) -> None:
        super().__init__()
        self.start("--tls", "--partitions", str(partitions), "--discard-rows")
        far, near = self.settings["ZEROBUS_ENDPOINT"].rsplit(":", 1)[1], str(free_port())
        self.spawn("link", sys.executable, str(ROOT / "scripts/bad_link.py"), near, far)
        wait_for("the link", lambda: "ready" in (self.folder / "link.log").read_text())
        self.settings["ZEROBUS_ENDPOINT"] = self.settings["ZEROBUS_ENDPOINT"].replace(far, near)
        self.configure(kind + source, TRUST + databricks)

    def carried(self) -> int:
        log = self.folder / "link.log"
        lines = log.read_text().count("carried")
        self.processes["link"].send_signal(signal.SIGUSR1)
        wait_for("the count", lambda: log.read_text().count("carried") > lines)
        return sum(map(int, log.read_text().split()[-2:]))

    def counted(self) -> int:
        links = json.loads(self.forebay("status", "--json"))["links"]
        return sum(link["sent_bytes"] + link["received_bytes"]
                   for link in links if link["hop"] == "zerobus")


def drain(name: str, source: str, small: bool) -> None:
    events = 100_000 if small else 20_000
    figures = []
    for record_type in ("", ARROW):
        with closing(MeteredSite(source + record_type)) as site:
            bodies = small_events(0, events) if small else []
            site.emulator("hubs/events",
                          {"bodies": bodies} if small else {"generate": events, "size": 1024})
            payload = sum(map(len, bodies)) if small else events * 1024
            site.forebay("pause")
            site.start_relay()
            wait_for("the relay", lambda: "running" in (site.folder / "relay.log").read_text())
            wait_for("the backlog", lambda: total(site, "pending_events") == events)
            site.forebay("resume")
            wait_for("every row", lambda: site.table()["rows"] == events)
            figures.append((site.carried() / payload, site.counted() / payload))
    print(f"{name}, draining: {figures[0][0]:.2f} as JSON, {figures[1][0]:.3f} as Arrow "
          f"({figures[1][1]:.3f} by the relay's own count, with packet headers)", flush=True)


def trickle(name: str, source: str) -> None:
    with closing(MeteredSite(source + ARROW, "max_batch_delay_ms = 30000\n")) as site:
        site.start_relay()
        bodies = small_events(0, 950)
        began = time.monotonic()
        for number, body in enumerate(bodies):
            time.sleep(max(0, began + number / 10 - time.monotonic()))
            site.emulator("hubs/events", {"bodies": [body]})
        payload = sum(map(len, bodies[:site.table()["rows"]]))
        print(f"{name}, ten a second for 95 s with max_batch_delay_ms = 30000: "
              f"{site.carried() / payload:.2f} with its one TLS handshake "
              f"({site.counted() / payload:.2f} by the relay's own count)", flush=True)


def report() -> None:
    print("Bytes to and from Zerobus over TLS, for each byte of payload, from 4 hub partitions.")
    drain("1 KB JSON, raw rows", "", small=False)
    drain("100-byte events, raw rows", "", small=True)
    drain("100-byte events, typed rows", SMALL_TYPED, small=True)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(trickle, ["Typed rows", "Raw rows"], [SMALL_TYPED, ""]))


def idle(minutes: int) -> None:
    """With the config that `init` writes for a metered link, and TLS on every hop."""
    with closing(Site()) as site:
        site.start_with_tls_everywhere()
        site.settings["LAKEBASE_URL"] = site.lakebase
        site.forebay("init", "--yes", "--metered", "yes", "--event-hub-name", "events",
                     "--heartbeat-table", "main.ops.gateways",
                     "--workspace-url", site.settings["DATABRICKS_WORKSPACE_URL"],
                     "--zerobus-endpoint", site.settings["ZEROBUS_ENDPOINT"])
        text = site.config.read_text().replace("9464", str(free_port()))
        site.config.write_text(re.sub(r"(?m)^(\[(databricks|sources).*\n)", r"\1" + TRUST, text))
        site.emulator("sql", site.forebay("sql", "telemetry"))
        site.emulator("sql", site.forebay("sql", "--fleet").split("-- Each source")[0])
        site.start_relay()
        began = time.monotonic()
        while time.monotonic() - began < minutes * 60:
            time.sleep(min(600, minutes * 60))
            site.emulator("zerobus", {"rotate": True})
        status = json.loads(site.forebay("status", "--json"))
        print(f"Idle for {minutes} minutes, with streams rotated every ten: {status['verdict']}")
        for link in status["links"]:
            print(f"  {link['hop']}: {link['bytes_a_month'] / 1e6:.1f} MB a month")
        print(f"  in all: {sum(x['bytes_a_month'] for x in status['links']) / 1e6:.1f} MB a month")
