"""Counts IP packets outside the relay, and holds the relay's own count and its budget against that.
It needs a network namespace of its own, whose loopback it gives the packet size of a real link."""
import json
import socket
import struct
import subprocess
import threading
import time
from contextlib import closing

from flows import TRUST
from harness import Site, free_port, wait_for

BUDGET_BYTES = 50_000_000
IPV4 = 0x0800
# For a benchmark's own calls to the emulator, whose port the relay uses too.
UNCOUNTED = "127.0.0.2"


def prepare_loopback() -> None:
    subprocess.run(["ip", "link", "set", "lo", "up", "mtu", "1500", "gso_max_segs", "1"],
                   check=True)


class Sniffer:
    """Adds up the packets to and from some ports."""

    def __init__(self, ports: set[int]) -> None:
        self.bytes = 0
        self.ports = ports
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(IPV4))
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        threading.Thread(target=self.run, daemon=True).start()

    def run(self) -> None:
        while True:
            head = self.socket.recv(64)
            ports = struct.unpack_from("!HH", head, 4 * (head[0] & 15))
            addresses = map(socket.inet_ntoa, (head[12:16], head[16:20]))
            if self.ports.intersection(ports) and UNCOUNTED not in addresses:
                self.bytes += int.from_bytes(head[2:4], "big")


def uplink_ports(site: Site) -> set[int]:
    addresses = (site.settings["DATABRICKS_WORKSPACE_URL"], site.settings["ZEROBUS_ENDPOINT"],
                 site.lakebase.split("/databricks_postgres")[0])
    return {int(address.rsplit(":", 1)[1]) for address in addresses}


def start(site: Site) -> set[int]:
    """An MQTT broker with heartbeats, Lakebase and TLS. Returns the ports of its uplink."""
    site.start_with_tls_everywhere()
    site.configure(
        f'type = "mqtt"\nlisten = "127.0.0.1:{free_port()}"\ntopics = ["#"]\n'
        'record_type = "arrow"\n'
        '[gateway]\nheartbeat_table = "main.ops.gateways"\nheartbeat_seconds = 10',
        f'{TRUST}max_batch_delay_ms = 10000\ndata_budget = "{BUDGET_BYTES}B/month"\n')
    site.emulator("sql", site.forebay("sql", "--fleet").split("-- Each source")[0])
    return uplink_ports(site)


def measure(name: str, route: str, fault: dict[str, object], seconds: int) -> None:
    with closing(Site()) as site:
        ports = start(site)
        site.emulator(route, fault)
        time.sleep(1)
        sniffer = Sniffer(ports)
        site.start_relay()
        wait_for("the relay", lambda: "relay: running" in (site.folder / "relay.log").read_text())
        began = time.monotonic()
        while time.monotonic() - began < seconds:
            site.forebay("send", "telemetry", "--count", "10")
            time.sleep(1)
        status = json.loads(site.forebay("status", "--json", check=False))
        counted = status["uplink"]["sent_bytes"] + status["uplink"]["received_bytes"]
        charged = status["data_budgets"][0]["spent_bytes"]
        print(f"{name}: {sniffer.bytes} bytes in {seconds} s. The relay counts "
              f"{counted / sniffer.bytes:.2f} of that, and charges {charged / sniffer.bytes:.2f}",
              flush=True)


def report(seconds: int) -> None:
    print(f"IP packets of the uplink, under a budget of {BUDGET_BYTES // 31} bytes a day.")
    measure("All is well", "zerobus", {}, seconds)
    measure("Zerobus is down", "zerobus", {"outage": True}, seconds)
    measure("The grant is revoked", "workspace", {"catalog_status": 403}, seconds)
