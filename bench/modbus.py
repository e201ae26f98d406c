"""Measures 1,000 Modbus tags on 20 units, polled every second: the relay's share of a core, its
syncs, and the bytes that a float reading takes in the log and on the link."""
import signal
import subprocess
import time
from contextlib import closing

from harness import ROOT, Failure, free_port, wait_for
from meter import cpu_seconds, peak_megabytes
from wire import ARROW, MeteredSite

UNITS = 20
QUANTITIES = [f"{name}_{phase}" for phase in ("l1", "l2", "l3", "n", "all") for name in (
    "voltage", "current", "active_power", "reactive_power", "apparent_power", "power_factor",
    "phase_angle", "voltage_thd", "current_thd", "demand")]
TAGS = UNITS * len(QUANTITIES)
SECONDS = 30
LARGE_BATCHES = 'max_batch_delay_ms = 10000\nmax_batch_rows = 20000\nmax_batch_bytes = "4MiB"\n'


def source(port: int) -> str:
    return f'type = "modbus"\nendpoint = "tcp://127.0.0.1:{port}"\n' + "".join(
        f'tags."meter{unit:02}.{name}" = '
        f'{{ unit = {unit}, holding = {2 * index}, type = "float32" }}\n'
        for unit in range(1, UNITS + 1) for index, name in enumerate(QUANTITIES))


def start(site: MeteredSite, port: int) -> int:
    """Returns the relay's process id, once rows are arriving."""
    site.spawn("meters", str(ROOT / "build/venv/bin/python"),
               str(ROOT / "tests/conformance/modbus_device.py"), "meters", str(port))
    wait_for("the meters", lambda: "ready" in (site.folder / "meters.log").read_text())
    pid = site.start_relay().pid
    wait_for("the first rows", lambda: site.table()["rows"] > 0)
    return pid


def rounds(site: MeteredSite) -> int:
    return int(site.lanes()[0]["durable"])


def between_batches(site: MeteredSite) -> tuple[int, int]:
    """The rows and the link's bytes so far, once the batch that has just begun to arrive is in."""
    time.sleep(2)
    return site.table()["rows"], site.carried()


def count_syncs(site: MeteredSite, pid: int) -> None:
    trace = site.folder / "syncs"
    with subprocess.Popen(["strace", "-f", "-qq", "-y", "-e", "trace=fsync,fdatasync",
                           "-o", str(trace), "-p", str(pid)]) as tracer:
        before = rounds(site)
        time.sleep(SECONDS)
        polled = rounds(site) - before
        tracer.send_signal(signal.SIGINT)
    calls = trace.read_text()
    print(f"{calls.count('sync(') / polled:.2f} syncs for each round, of which "
          f"{calls.count('witness') / polled:.2f} are of the witness", flush=True)


def report() -> None:
    port = free_port()
    with closing(MeteredSite(ARROW, kind=source(port))) as site:
        pid = start(site, port)
        began, spent, rows, carried = (time.monotonic(), cpu_seconds(pid), site.table()["rows"],
                                       site.carried())
        time.sleep(SECONDS)
        share = (cpu_seconds(pid) - spent) / (time.monotonic() - began)
        rows = site.table()["rows"] - rows
        on_link = (site.carried() - carried) / rows
        print(f"{rows / SECONDS:.0f} readings a second take {share:.1%} of a core and "
              f"{peak_megabytes(pid):.0f} MB, and {on_link:.1f} bytes each on the link", flush=True)
        count_syncs(site, pid)

        site.forebay("pause")
        wait_for("a backlog", lambda: int(site.lanes()[0]["pending_events"]) >= SECONDS)
        lane = site.lanes()[0]
        print(f"{lane['pending_bytes'] / lane['pending_events'] / TAGS:.1f} bytes for each reading "
              "in the log", flush=True)
        if '"bad"' in site.forebay("wal", "cat", "telemetry", "--row"):
            raise Failure("some readings were bad")

    with closing(MeteredSite(ARROW, LARGE_BATCHES, kind=source(port))) as site:
        start(site, port)
        rows, carried = between_batches(site)
        wait_for("three batches", lambda: site.table()["rows"] >= rows + SECONDS * TAGS)
        later_rows, later_carried = between_batches(site)
        print(f"{(later_carried - carried) / (later_rows - rows):.1f} bytes each on the link in "
              "batches of ten seconds", flush=True)
