"""The services around a gateway, all with TLS and known only by name, and the job to do with them.

It runs in a network namespace of its own, so DNS can have its usual port.
"""
import json
import re
import shutil
import signal
import subprocess

from harness import Failure, Site, free_port, wait_for

DOMAIN = "forebay.test"
# The host of Zerobus begins with the id of the workspace, which in the emulator is 127.
HOSTS = {"EVENTHUB_CONNECTION_STRING": "hub", "QUEUE_CONNECTION_STRING": "queue",
         "DATABRICKS_WORKSPACE_URL": "workspace", "ZEROBUS_ENDPOINT": "127.zerobus"}
NAMES = [f"{host}.{DOMAIN}" for host in [*HOSTS.values(), "lakebase", "broker"]]
SOURCES = ["hub", "queue", "plant"]
CONFIG = """\
[wal]
path = "/var/lib/forebay"

[databricks]
workspace_url = "${{DATABRICKS_WORKSPACE_URL}}"
zerobus_endpoint = "${{ZEROBUS_ENDPOINT}}"
client_id = "${{DATABRICKS_CLIENT_ID}}"
client_secret = "${{DATABRICKS_CLIENT_SECRET}}"
max_retry_pause_ms = 1000

[lakebase]
url = "{lakebase}?sslmode=verify-full"

[sources.hub]
type = "eventhubs"
connection_string = "${{EVENTHUB_CONNECTION_STRING}}"
event_hub_name = "events"
start_mode = "earliest"
partitions = "all"
table = "main.ingest.hub"
schema = {{ n = "int" }}

[sources.queue]
type = "queue"
connection_string = "${{QUEUE_CONNECTION_STRING}}"
queue_name = "jobs"
table = "main.ingest.queue"
schema = {{ n = "int" }}

[sources.plant]
type = "mqtt"
broker = "mqtts://broker.{domain}:{broker_port}"
client_id = "gateway"
topics = ["plant/#"]
table = "main.ingest.plant"
charset = "euc-jp"
time_zone = "Europe/Berlin"
schema = {{ n = "int", name = "string", at = "timestamp" }}
"""
NAME = "\u6e29\u5ea6"
LOCAL_TIME = "2026-07-01 12:00:00"
MICROS_OF_LOCAL_TIME = 1782900000_000000  # 10:00 UTC


def expect(condition, what):
    if not condition:
        raise Failure(what)


class Services(Site):
    def __init__(self):
        super().__init__()
        self.sent = 0
        self.certificate = self.folder / "certificate.pem"

    def serve(self):
        self.spawn("dns", "/usr/sbin/dnsmasq", "--keep-in-foreground", "--conf-file=",
                   "--pid-file=", "--no-resolv", "--no-hosts", "--listen-address=127.0.0.1",
                   "--bind-interfaces", f"--local=/{DOMAIN}/",
                   f"--host-record={','.join(NAMES)},127.0.0.1")
        names = ",".join(["IP:127.0.0.1", *(f"DNS:{name}" for name in NAMES)])
        self.start("--tls", "--tls-names", names, "--partitions", "1")
        for name, file in (("server.crt", "certificate.pem"), ("server.key", "key.pem")):
            copy = shutil.copy(self.folder / file, self.postgres_folder / "data" / name)
            shutil.chown(copy, "nobody")
            copy.chmod(0o600)
        with open(self.postgres_folder / "data/postgresql.conf", "a") as settings:
            settings.write("ssl = on\n")
        self.processes["postgres"].send_signal(signal.SIGHUP)
        self.broker_port = free_port()
        (self.folder / "mosquitto.conf").write_text(
            f"user root\nlistener {self.broker_port} 127.0.0.1\nallow_anonymous true\n"
            f"certfile {self.certificate}\nkeyfile {self.folder / 'key.pem'}\n")
        self.spawn("broker", "/usr/sbin/mosquitto", "-c", str(self.folder / "mosquitto.conf"))
        wait_for("Mosquitto", lambda: " running" in (self.folder / "broker.log").read_text())

    def configure_box(self, box):
        """Gives it a resolver and a config, and creates the tables that its `sql` prints."""
        box.write("etc/resolv.conf", "nameserver 127.0.0.1\n")
        box.write("etc/forebay/.env", "".join(
            f"{name}='{value.replace('127.0.0.1', f'{HOSTS.get(name)}.{DOMAIN}')}'\n"
            for name, value in self.settings.items() if name in HOSTS or "CLIENT" in name))
        box.write("etc/forebay/forebay.toml", CONFIG.format(
            domain=DOMAIN, broker_port=self.broker_port,
            lakebase=self.lakebase.replace("127.0.0.1", f"lakebase.{DOMAIN}")))
        for source in SOURCES:
            self.emulator("sql", box.forebay("sql", source).stdout)

    def send(self, count=20):
        """Gives each source so many more events."""
        numbers = range(self.sent, self.sent + count)
        self.sent += count
        bodies = [json.dumps({"n": n}) for n in numbers]
        self.emulator("hubs/events", {"bodies": bodies})
        self.emulator("queue", {"bodies": bodies})
        lines = "".join(f'{{"n":{n},"name":"{NAME}","at":"{LOCAL_TIME}"}}\n' for n in numbers)
        subprocess.run(["mosquitto_pub", "-h", "127.0.0.1", "-p", str(self.broker_port), "--cafile",
                        self.certificate, "-q", "1", "-t", "plant/1", "-l"],
                       input=lines.encode("euc-jp"), check=True)

    def rows(self, source):
        file = self.folder / f"main.ingest.{source}.jsonl"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [json.loads(line) for line in lines]

    def build_backlog(self, box):
        """Takes Zerobus down, and waits until the running relay has logged new events."""
        wait_for("the subscription", lambda: "subscribed" in box.messages())
        self.emulator("zerobus", {"outage": True})
        self.send()
        wait_for("the backlog", lambda: box.pending() >= 20 * len(SOURCES))

    def drain(self, box):
        """Ends the outage, and checks every row and the checkpoint."""
        self.emulator("zerobus", {"outage": False})
        for source in SOURCES:
            wait_for(f"the rows of {source}",
                     lambda: {row["n"] for row in self.rows(source)} == set(range(self.sent)))
        wrong = [row for row in self.rows("plant")
                 if (row["name"], row["at"]) != (NAME, MICROS_OF_LOCAL_TIME)]
        expect(not wrong, f"wrong rows: {wrong[:1]}")
        wait_for("an empty log", lambda: box.pending() == 0)
        wait_for("the checkpoint", lambda: re.search(
            rf"\b{self.sent - 1}\b", self.psql("SELECT sequence_number FROM forebay.checkpoints")))

    def do_main_job(self, box):
        """An outage, a kill and a drain, on a box that is configured and has the CA."""
        box.start()
        self.build_backlog(box)
        box.kill()
        box.start()
        self.send()
        self.drain(box)
        checked = box.forebay("check", check=False)
        expect(checked.returncode == 0, checked.stdout + checked.stderr)
