"""Relays events through an outage and a kill, then checks that none went missing."""

import argparse
import base64
import json
import shlex
import signal

import subprocess
import sys

from collections import Counter
from pathlib import Path
from typing import Callable, Optional

from harness import FOREBAY, HUB_SOURCE, TABLE, Failure, Site, free_port, wait_for

MADE_UP_EVENTS = 30_000
MAX_FILE_BYTES = 256 << 20
PLANT_TABLE = "main.ingest.readings"
PLANT_SOURCE = """
[sources.plant]
type = "mqtt"
listen = "127.0.0.1:{port}"
topics = ["plant/#"]
table = "{table}"
schema = {{ level = "double" }}
columns = {{ "topic.1" = "device" }}
"""


def read_events(file: Optional[Path]) -> list[bytes]:
    if file is None:
        return [json.dumps({"event_id": f"e{n}", "device": f"pump-{n % 200:03}",
                            "reading": n * 7919 % 50_000 / 100}).encode()
                for n in range(MADE_UP_EVENTS)]
    with open(file, "rb") as opened:
        content = opened.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise Failure(f"{file} is over 256 MiB, and the emulator keeps every event in memory")
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        content = content.decode("utf-16").encode()
    lines = (line.removeprefix(b"\xef\xbb\xbf") for line in content.splitlines())
    events = [line for line in lines if line.strip()]
    if not events:
        raise Failure(f"{file} has no events; it should have one on each line")
    return events


class Demo:
    def __init__(self, site: Site, events: list[bytes]) -> None:
        self.site = site
        self.events = events
        self.sent = 0
        self.log_shown = 0

    def show_relay_log(self) -> None:
        lines = (self.site.folder / "relay.log").read_text().splitlines()
        for line in lines[self.log_shown:]:
            print(f"{self.clear_line()}     relay | {line.split(' ', 1)[-1]}")
        self.log_shown = len(lines)

    @staticmethod
    def clear_line() -> str:
        return "\r\033[K" if sys.stdout.isatty() else ""

    def progress(self) -> tuple[int, int, str]:
        """How many events the log has taken in, how many of them wait, and a line saying so."""
        self.show_relay_log()
        lanes = self.site.lanes()
        taken = sum(lane["durable"] + 1 for lane in lanes)
        waiting = sum(lane["pending_events"] for lane in lanes)
        bar = "#" * -(-30 * waiting // len(self.events))
        line = (f"     sent {self.sent:>7}   delivered {self.site.table()['rows']:>7}"
                f"   backlog {waiting:>7} [{bar:<30}]")
        if sys.stdout.isatty():
            print(self.clear_line() + line, end="", flush=True)
        return taken, waiting, line

    def watch(self, what: str, done: Callable[[int, int], bool]) -> None:
        wait_for(what, lambda: done(*self.progress()[:2]))
        print(self.clear_line() + self.progress()[2], flush=True)

    def send_up_to(self, percent: int) -> None:
        until = -(-len(self.events) * percent // 100)
        self.site.forebay("send", "telemetry", stdin=b"\n".join(self.events[self.sent:until]))
        self.sent = until

    def start_relay(self) -> None:
        starts = self.relay_starts()
        self.site.start_relay()
        wait_for("the relay to start", lambda: self.relay_starts() > starts)

    def relay_starts(self) -> int:
        log = self.site.folder / "relay.log"
        return log.read_text().count("relay: running") if log.exists() else 0

    def play(self) -> None:
        print("\n1. All is well: events flow from Event Hubs through the log into Zerobus.")
        self.start_relay()
        self.send_up_to(20)
        self.watch("the first rows", lambda taken, waiting: taken == self.sent and not waiting)

        print("\n2. Zerobus goes down. Intake goes on, and the backlog grows.")
        self.site.emulator("zerobus", {"outage": True})
        for percent in (35, 50, 65, 80):
            self.send_up_to(percent)
            self.watch("the backlog", lambda taken, _: taken == self.sent)

        print("\n3. The relay is killed with SIGKILL. More events come, and it is started again.")
        self.site.stop("relay", signal.SIGKILL)
        self.send_up_to(100)
        self.start_relay()
        self.watch("intake to resume", lambda taken, _: taken == self.sent)

        print("\n4. Zerobus is back, and the relay catches up.")
        self.site.emulator("zerobus", {"outage": False, "ack_delay_ms": 150})
        self.watch("the catch-up", lambda _, waiting: not waiting)
        wait_for("the checkpoints", lambda: all(
            lane["checkpointed"] == lane["durable"] for lane in self.site.lanes()))

    def show_mqtt(self, port: int) -> None:
        print("\n5. A device publishes straight to the relay, which is its MQTT broker.")
        command = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(port), "-q", "1",
                   "-t", "plant/pump-7", "-m", '{"level": 1.5}']
        print("     $ " + shlex.join(command))
        subprocess.run(command, check=True)
        rows = self.site.folder / f"{PLANT_TABLE}.jsonl"
        wait_for("its row", lambda: rows.exists() and rows.read_text().endswith("\n"))
        print(f"     {PLANT_TABLE}: {rows.read_text()}", end="")

    def compare(self) -> None:
        rows_file = self.site.folder / f"{TABLE}.jsonl"
        rows = [json.loads(line) for line in rows_file.read_bytes().splitlines()]
        bodies = {(row["partition_id"], row["sequence_number"]):
                  base64.b64decode(row["body"]) if row["body_encoding"] == "base64"
                  else row["body"].encode() for row in rows}
        missing = sum((Counter(self.events) - Counter(bodies.values())).values())
        print("\nThe checkpoints in Lakebase (a throw-away PostgreSQL here):\n")
        print(self.site.psql('SELECT entity_name AS hub, partition_id, sequence_number, "offset" '
                             "FROM forebay.checkpoints ORDER BY 2", "-P", "footer=off"), end="")
        print(f"The rows of {TABLE}: {rows_file}")
        print(f"Sent {len(self.events)}, delivered {len(bodies)}, missing {missing}, "
              f"duplicates {len(rows) - len(bodies)}; bodies compared byte for byte.")
        if missing or len(bodies) != len(self.events):
            raise Failure("what was delivered is not what was sent")

    def suggest(self, admin: str) -> None:
        site = self.site
        faults = site.settings["DATABRICKS_WORKSPACE_URL"] + "/emulator/zerobus"
        pids = " ".join(str(process.pid) for process in site.processes.values())
        print(f"""
It is all still running. The status page is at http://{admin}/. Try:

  cd {site.folder}
  alias forebay={FOREBAY}
  curl -d '{{"outage": true}}' {faults}
  forebay send telemetry --count 1000 --connection-string '${{FOREBAY_SEND_CONNECTION_STRING}}'
  forebay status
  forebay wal ls
  curl -d '{{"outage": false}}' {faults}
  tail relay.log
  psql {site.lakebase} -c 'TABLE forebay.checkpoints'

To stop: kill -INT {pids}""")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="JSON Lines; default: made-up readings")
    parser.add_argument("--keep", action="store_true", help="leave everything running")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    site = None
    try:
        events = read_events(arguments.file)
        site = Site()
        site.start()
        port = free_port()
        plant = PLANT_SOURCE.format(port=port, table=PLANT_TABLE)
        admin = f"127.0.0.1:{free_port()}"
        site.configure(f'{HUB_SOURCE}poll_timeout_ms = 200\n{plant}[admin]\nlisten = "{admin}"\n',
                       "max_retry_pause_ms = 1000\n")
        site.emulator("sql", site.forebay("sql", "plant"))
        demo = Demo(site, events)
        demo.play()
        demo.show_mqtt(port)
        demo.compare()
        if arguments.keep:
            demo.suggest(admin)
            site = None
        return 0
    except (Failure, OSError, UnicodeError, KeyboardInterrupt) as error:
        print(f"\nThe demo failed: {str(error) or 'interrupted'}", file=sys.stderr)
        if site:
            print(f"Its logs are in {site.folder}", file=sys.stderr)
        return 1
    finally:
        if site:
            site.close(keep_files=True)


if __name__ == "__main__":
    sys.exit(main())
