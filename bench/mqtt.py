"""Measures how fast the relay takes a broker's queue, beside mosquitto_sub at QoS 1, and how
many copies kills leave."""
import os
import random
import signal
import subprocess
import time
from contextlib import closing

from harness import Failure, Site, wait_for
from measure import telemetry
from meter import cpu_seconds, peak_megabytes

MESSAGES = 200_000
# mosquitto_pub loses count past 65,535 lines.
IN_ONE_CALL = 50_000


def publish(address: list[str], lines: bytes) -> None:
    for _ in range(MESSAGES // IN_ONE_CALL):
        subprocess.run(["mosquitto_pub", *address, "-l"], input=lines, check=True)


def subscriber_rate(address: list[str], lines: bytes, window: list[str]) -> float:
    command = ["mosquitto_sub", *address, "-c", "-i", f"peer{len(window)}", *window]
    subprocess.run([*command, "-E"], check=True)
    publish(address, lines)
    began = time.monotonic()
    subprocess.run([*command, "-x", "0", "-C", str(MESSAGES)], stdout=subprocess.DEVNULL,
                   check=True, timeout=600)
    return MESSAGES / (time.monotonic() - began)


def compare(name: str, lines: bytes) -> None:
    with closing(Site()) as site:
        site.start("--discard-rows")
        port = site.start_broker()
        address = ["-h", "127.0.0.1", "-p", str(port), "-V", "5", "-q", "1", "-t", "plant"]
        wide_window = ["-D", "connect", "receive-maximum", "4096"]
        peer = max(subscriber_rate(address, lines, []),
                   subscriber_rate(address, lines, wide_window))
        site.configure(f'type = "mqtt"\nbroker = "mqtt://127.0.0.1:{port}"\ntopics = ["plant"]')
        site.start_relay()
        wait_for("the relay", lambda: "subscribed" in (site.folder / "relay.log").read_text())
        site.stop("relay")
        publish(address, lines)
        began = time.monotonic()
        pid = site.start_relay().pid
        wait_for("every message", lambda: site.table()["rows"] >= MESSAGES, 600)
        rate = MESSAGES / (time.monotonic() - began)
        if site.table()["rows"] != MESSAGES:
            raise Failure("not every message arrived once")
        print(f"{name}: the relay delivers {rate:.0f} a second, {rate / peer:.2f} of what "
              f"mosquitto_sub receives, in {peak_megabytes(pid):.0f} MB and "
              f"{cpu_seconds(pid) / MESSAGES * 1e6:.1f} us each", flush=True)


def through_kills(version: str, kills: int = 40, each: int = 400) -> None:
    """The messages are all equal, so only the packet ids can tell a copy from a new one."""
    with closing(Site()) as site:
        site.start("--discard-rows")
        port = site.start_broker()
        site.configure(f'type = "mqtt"\nbroker = "mqtt://127.0.0.1:{port}"\ntopics = ["plant"]\n'
                       f'mqtt_version = "{version}"')
        moments = random.Random(1)

        def subscriptions() -> int:
            return (site.folder / "relay.log").read_text().count("ok: subscribed")

        for kill in range(kills):
            site.start_relay()
            wait_for("the relay", lambda: subscriptions() > kill)
            with subprocess.Popen(["mosquitto_pub", "-h", "127.0.0.1", "-p", str(port), "-q", "1",
                                   "-t", "plant", "-m", "on", "--repeat", str(each)]):
                time.sleep(moments.uniform(0, 0.05))
                site.stop("relay", signal.SIGKILL)
        site.forebay("run", "--until-caught-up")
        stored = site.lanes()[0]["durable"] + 1
        print(f"MQTT {version}: {kills * each} messages through {kills} kills are stored as "
              f"{stored}", flush=True)


def report() -> None:
    through_kills("5")
    through_kills("3.1.1")
    compare("100 B", b"".join(b'{"id":"%s"}\n' % os.urandom(45).hex().encode()
                              for _ in range(IN_ONE_CALL)))
    compare("1 KB", b"".join(telemetry(number) for number in range(IN_ONE_CALL)))
