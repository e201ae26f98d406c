"""Measures what on_change and window save on the link, and what they cost in CPU."""
import json
import random
import re
import subprocess
import time
from contextlib import closing
from datetime import datetime, timezone
from http.client import HTTPSConnection
from typing import Iterator

from bounds import total
from flows import TRUST
from harness import TABLE, Failure, Site, free_port, wait_for
from meter import cpu_seconds, peak_megabytes
from packets import UNCOUNTED, Sniffer, uplink_ports
from wire import ARROW, MeteredSite

TAGS = ("inlet_level", "wet_well_level", "flow", "pressure", "pump1_current", "pump2_current",
        "pump1_running", "pump2_running", "temperature", "supply_voltage")
NEW_IN_10000 = 32
SECONDS_IN_A_MONTH = 31 * 86_400
SECONDS_BETWEEN_ROTATIONS = 600
SERIES = 10_000


def station() -> Iterator[str]:
    """The lines of each second in turn."""
    chance = random.Random(1)
    values = {tag: round(chance.uniform(1, 100), 2) for tag in TAGS}
    second = int(time.time())
    while True:
        second += 1
        for tag in TAGS:
            if chance.randrange(10_000) < NEW_IN_10000:
                values[tag] = round(chance.uniform(1, 100), 2)
        at = datetime.fromtimestamp(second, timezone.utc).isoformat()
        yield "".join(json.dumps({"tag": tag, "value": value, "time": at}) + "\n"
                      for tag, value in values.items())


def configure_station(site: Site, port: int, speed: int) -> None:
    """With what `init` writes for 50 MB, and each of its intervals divided by `speed`."""
    sample = site.folder / "sample.jsonl"
    sample.write_text(next(station()))
    site.forebay("init", "--yes", "--allowance", "50MB", "--type", "mqtt",
                 "--listen", f"127.0.0.1:{port}", "--table", TABLE, "--sample", str(sample),
                 "--heartbeat-table", "main.ops.gateways",
                 "--workspace-url", site.settings["DATABRICKS_WORKSPACE_URL"],
                 "--zerobus-endpoint", site.settings["ZEROBUS_ENDPOINT"])
    text = site.config.read_text().replace("9464", str(free_port()))
    text = re.sub(r"(?m)^(max_batch_delay_ms|heartbeat_seconds) = (\d+)",
                  lambda found: f"{found[1]} = {int(found[2]) // speed}", text)
    site.config.write_text(text.replace("[databricks]\n", "[databricks]\n" + TRUST))
    site.emulator("sql", site.forebay("sql", "telemetry"))
    site.emulator("sql", site.forebay("sql", "--fleet").split("-- Each source")[0])
    # The relay renews a token five minutes before its end, or else halfway through a short life.
    renewal = 3300 // speed
    site.emulator("workspace", {"token_lifetime_s": renewal + min(renewal, 300)})


def pump_station(minutes: int, speed: int) -> None:
    """Runs so many of the station's minutes after its first ten, which a month has only once."""
    with closing(Site()) as site:
        site.start("--tls")
        port = free_port()
        configure_station(site, port, speed)
        sniffer = Sniffer(uplink_ports(site))
        site.start_relay()
        wait_for("the relay", lambda: "relay: running" in (site.folder / "relay.log").read_text())
        latest = 0.0
        at_start = 0
        with subprocess.Popen(["mosquitto_pub", "-h", "127.0.0.1", "-p", str(port), "-q", "1",
                               "-t", "pumps/7", "-l"], stdin=subprocess.PIPE, text=True) as device:
            assert device.stdin is not None
            began = time.monotonic()
            for second, lines in zip(range(600 + minutes * 60), station(), strict=False):
                if second == 600:
                    at_start = sniffer.bytes
                time.sleep(max(0, began + second / speed - time.monotonic()))
                print(lines, end="", file=device.stdin, flush=True)
                if second % SECONDS_BETWEEN_ROTATIONS == SECONDS_BETWEEN_ROTATIONS // 2:
                    rotate_streams(site)
                if second % 10 == 0 and (oldest := site.lanes()[0]["oldest_received_at"]):
                    age = time.time() - datetime.fromisoformat(oldest).timestamp()
                    latest = max(latest, age * speed)
        status = json.loads(site.forebay("status", "--json"))
        counted = status["uplink"]["sent_bytes"] + status["uplink"]["received_bytes"]
        in_a_month = at_start + (sniffer.bytes - at_start) * SECONDS_IN_A_MONTH / (minutes * 60)
        print(f"A pump station for {minutes} minutes, at {speed} times the speed: "
              f"{in_a_month / 1e6:.1f} MB a month in packets, and {at_start} bytes for the start. "
              f"{site.table()['rows']} rows of {(600 + minutes * 60) * len(TAGS)} readings, "
              f"at most {latest:.0f} s late. "
              f"The relay counts {counted / sniffer.bytes:.2f} of the packets", flush=True)


def rotate_streams(site: Site) -> None:
    address = site.settings["DATABRICKS_WORKSPACE_URL"].removeprefix("https://")
    with closing(HTTPSConnection(address, context=site.tls,
                                 source_address=(UNCOUNTED, 0))) as connection:
        connection.request("POST", "/emulator/zerobus", json.dumps({"rotate": True}))
        connection.getresponse().read()


def readings(seconds: int, in_an_event: int, new_in_100: int) -> list[str]:
    chance = random.Random(2)
    values = [round(chance.gauss(50, 10), 3) for _ in range(SERIES)]
    records = []
    for second in range(seconds):
        at = datetime.fromtimestamp(1_770_000_000 + second, timezone.utc).isoformat()
        for series in range(SERIES):
            if chance.randrange(100) < new_in_100:
                values[series] = round(chance.gauss(50, 10), 3)
            records.append(
                f'{{"device":"pump-{series:05}","time":"{at}","value":{values[series]}}}')
    return ["\n".join(records[first:first + in_an_event])
            for first in range(0, len(records), in_an_event)]


def drain(reducing: str, bodies: list[str]) -> tuple[float, int, float]:
    """The relay's CPU in seconds, the rows and its peak memory, for delivering a backlog."""
    source = ('schema = { device = "string", time = "timestamp", value = "double" }\n'
              "columns = { identity = true, record_index = true }\n" + ARROW + reducing)
    with closing(MeteredSite(source, partitions=1)) as site:
        for first in range(0, len(bodies), len(bodies) // 20):
            site.emulator("hubs/events", {"bodies": bodies[first:first + len(bodies) // 20]})
        site.forebay("pause")
        pid = site.start_relay().pid
        wait_for("the relay", lambda: "running" in (site.folder / "relay.log").read_text())
        wait_for("the backlog", lambda: total(site, "pending_events") == len(bodies))
        before = cpu_seconds(pid)
        site.forebay("resume")
        while total(site, "pending_events") > 0:
            time.sleep(1)
        if site.table()["rows"] < SERIES:
            raise Failure("some series have no row")
        return cpu_seconds(pid) - before, site.table()["rows"], peak_megabytes(pid)


def cpu() -> None:
    series = 'key = ["device"], values = ["value"], time = "time"'
    on_change = f"on_change = {{ {series} }}\n"
    window = f'window = {{ {series}, every = "30s", grace = "1s" }}\n'
    print(f"CPU for delivering {SERIES} series, against sending every row as Arrow over TLS.")
    for in_an_event, seconds in ((1, 60), (100, 120)):
        quiet = readings(seconds, in_an_event, 1)
        restless = readings(seconds, in_an_event, 100)
        for name, keys, bodies in (("on_change, 1% new", on_change, quiet),
                                   ("on_change, all new", on_change, restless),
                                   ("window of 30 samples", window, restless)):
            # The least of three turns, since other work on the machine only adds.
            turns = [(drain("", bodies), drain(keys, bodies)) for _ in range(3)]
            every_row = min(plain[0] for plain, _ in turns)
            used, rows, peak = min(reduced for _, reduced in turns)
            print(f"{in_an_event} in an event, {name}: {used / every_row:.2f}, or "
                  f"{used / seconds / SERIES * 1e6:.2f} us a reading; {rows} rows, {peak:.0f} MB",
                  flush=True)
