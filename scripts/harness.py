"""Runs the emulator, PostgreSQL and the relay in a scratch folder, for the demo and benchmarks."""

import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any, Callable, Optional

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = Path(os.environ.get("FOREBAY_BIN", ROOT / "build/release/bin"))
FOREBAY = str(PROGRAMS / "forebay")
EMULATOR = str(PROGRAMS / "forebay-emulator")
TABLE = "main.ingest.eventhub_events"

CONFIG = """\
[wal]
path = "log"
{wal}

[databricks]
workspace_url = "${{DATABRICKS_WORKSPACE_URL}}"
zerobus_endpoint = "${{ZEROBUS_ENDPOINT}}"
client_id = "${{DATABRICKS_CLIENT_ID}}"
client_secret = "${{DATABRICKS_CLIENT_SECRET}}"
{databricks}
[lakebase]
url = "{lakebase}"

[sources.telemetry]
table = "{table}"
{source}
"""
HUB_SOURCE = """\
type = "eventhubs"
connection_string = "${EVENTHUB_CONNECTION_STRING}"
event_hub_name = "events"
"""


class Failure(Exception):
    """Something went wrong that the message explains."""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_for(what: str, condition: Callable[[], bool], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(0.05)


class Site:
    """One emulator, one PostgreSQL and a config that joins them. Call close() when done."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="forebay-"))
        self.postgres_folder = Path(tempfile.mkdtemp(prefix="forebay-postgres-"))
        self.config = self.folder / "forebay.toml"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.settings: dict[str, str] = {}
        self.lakebase = ""
        self.tls: Optional[ssl.SSLContext] = None

    def start(self, *emulator_flags: str, postgres_flags: tuple[str, ...] = ()) -> None:
        port = free_port()
        self.lakebase = (
            f"postgresql://relay:emulator-SECRET-lakebase@127.0.0.1:{port}/databricks_postgres")
        self.spawn("postgres", str(ROOT / "scripts/postgres.sh"), "serve",
                   str(self.postgres_folder), str(port), *postgres_flags)
        self.spawn("emulator", EMULATOR, "--dir", str(self.folder), *emulator_flags)
        written = self.folder / "emulator.env"
        wait_for("the emulator", written.exists)
        shutil.copy(written, self.folder / ".env")
        for line in written.read_text().splitlines():
            name, value = line.split("=", 1)
            self.settings[name] = value.strip("'")
        if "--tls" in emulator_flags:
            self.tls = ssl.create_default_context(cafile=self.folder / "certificate.pem")
        wait_for("PostgreSQL", lambda: self.psql("SELECT 1") != "")

    def start_with_tls_everywhere(self) -> None:
        self.spawn("certifier", EMULATOR, "--tls", "--dir", str(self.postgres_folder))
        wait_for("a certificate", (self.postgres_folder / "emulator.env").exists)
        (self.postgres_folder / "key.pem").chmod(0o600)
        self.start("--tls", postgres_flags=("-c", "ssl=on", "-c", "ssl_key_file=../key.pem",
                                            "-c", "ssl_cert_file=../certificate.pem"))
        self.lakebase += "?sslmode=require"

    def start_broker(self) -> int:
        """Starts Mosquitto, and returns its port."""
        port = free_port()
        config = self.folder / "mosquitto.conf"
        config.write_text(
            f"listener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n")
        self.spawn("broker", "/usr/sbin/mosquitto", "-c", str(config))
        wait_for("Mosquitto", lambda: " running" in (self.folder / "broker.log").read_text())
        return port

    def configure(self, source: str = HUB_SOURCE, databricks: str = "", wal: str = "") -> None:
        """Writes the config, and creates its table with what `forebay sql` prints."""
        self.config.write_text(CONFIG.format(
            table=TABLE, lakebase=self.lakebase, source=source, databricks=databricks, wal=wal))
        self.emulator("sql", self.forebay("sql", "telemetry"))

    def environment(self) -> dict[str, str]:
        """Without the caller's own variables, which could name a real workspace or hub."""
        return {"PATH": os.environ["PATH"], **self.settings}

    def spawn(self, name: str, *command: str) -> "subprocess.Popen[bytes]":
        with open(self.folder / f"{name}.log", "ab") as log:
            self.processes[name] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                env=self.environment(), start_new_session=True)
        return self.processes[name]

    def start_relay(self) -> "subprocess.Popen[bytes]":
        return self.spawn("relay", FOREBAY, "run", "-c", str(self.config))

    def stop(self, name: str, how: signal.Signals = signal.SIGTERM) -> int:
        process = self.processes.pop(name)
        process.send_signal(how)
        return process.wait(60)

    def forebay(self, *arguments: str, stdin: bytes = b"", check: bool = True) -> str:
        done = subprocess.run([FOREBAY, *arguments, "-c", str(self.config)], input=stdin,
                              capture_output=True, env=self.environment(), check=False)
        if check and done.returncode != 0:
            raise Failure(f"forebay {arguments[0]}: {done.stderr.decode().strip()}")
        return done.stdout.decode()

    def psql(self, sql: str, *flags: str) -> str:
        return subprocess.run(["psql", "-X", *flags, "-c", sql, self.lakebase],
                              capture_output=True, text=True, check=False).stdout

    def emulator(self, route: str = "", body: Any = None) -> Any:
        """Posts to the emulator's control route, or just looks; returns its state."""
        text = body if isinstance(body, str) else json.dumps(body)
        url = f"{self.settings['DATABRICKS_WORKSPACE_URL']}/emulator/{route}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                             urllib.request.HTTPSHandler(context=self.tls))
        with opener.open(url, None if body is None else text.encode(), timeout=300) as reply:
            return json.load(reply)

    def table(self) -> dict[str, int]:
        return dict(self.emulator()["tables"][TABLE])

    def lanes(self) -> list[Any]:
        lines = self.forebay("wal", "ls", "--json").splitlines()
        return [entry for entry in map(json.loads, lines) if entry["type"] == "lane"]

    def close(self, keep_files: bool = False) -> None:
        for name in reversed(list(self.processes)):
            # On SIGTERM, PostgreSQL would wait for its clients to leave.
            self.stop(name, signal.SIGINT if name == "postgres" else signal.SIGTERM)
        shutil.rmtree(self.postgres_folder)
        if not keep_files:
            shutil.rmtree(self.folder)
