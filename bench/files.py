"""Measures sources of files: catching up with a CSV, a huge dropped one, and many quiet ones."""
import os
import random
import time
from contextlib import closing
from pathlib import Path

from harness import Failure, Site, wait_for
from meter import cpu_seconds, peak_megabytes

HEADER = b"at,device,batch,state,level,pressure,temperature,flow,count\n"
SOURCE = """\
type = "files"
paths = ["in/*.csv"]
format = "text"
header = true
record_type = "arrow"
columns = { identity = true, file_path = true, line_number = true }
schema = { at = "timestamp", device = "string", batch = "string", state = "string", \
level = "double", pressure = "double", temperature = "double", flow = "double", count = "bigint" }
"""
LINES_IN_A_PART = 100_000
QUIET_FILES = 10_000
QUIET_SECONDS = 60


def write_csv(path: Path, size: float) -> int:
    """Returns the number of records. A part repeats, but too far apart to compress."""
    draw = random.Random(1)
    part = "".join(
        f"2026-03-18T09:{n // 6000 % 60:02}:{n // 100 % 60:02}.{n % 100:02}0Z,"
        f"tank-{draw.randrange(200):03},batch-{n // 500:06},running,{draw.uniform(0, 100):.3f},"
        f"{draw.uniform(900, 1100):.2f},{draw.uniform(-20, 80):.2f},{draw.uniform(0, 50):.4f},"
        f"{draw.randrange(10**9)}\n" for n in range(LINES_IN_A_PART)).encode()
    parts = round(size / len(part))
    with open(path, "wb") as file:
        file.write(HEADER)
        for _ in range(parts):
            file.write(part)
        os.fsync(file.fileno())
    return parts * LINES_IN_A_PART


def start(site: Site, keys: str = "") -> int:
    """Returns the relay's process id."""
    site.start()
    (site.folder / "in").mkdir()
    site.configure(SOURCE + keys)
    pid = site.start_relay().pid
    wait_for("the relay", lambda: "watching" in (site.folder / "relay.log").read_text())
    return pid


def stored(site: Site) -> int:
    time.sleep(0.2)  # asking takes a share of the two cores
    return int(site.lanes()[0]["durable"]) + 1


def take_in(site: Site, pid: int, what: str, size: float) -> int:
    """With delivery paused. Returns the number of records."""
    site.forebay("pause")
    draft = site.folder / "draft"
    lines = write_csv(draft, size)
    megabytes = draft.stat().st_size / 1e6
    site.forebay("pause", "--intake")
    draft.rename(site.folder / "in/large.csv")
    time.sleep(3)  # for the relay to find it, and to see that it has stopped changing
    began, spent = time.monotonic(), cpu_seconds(pid)
    site.forebay("resume", "--intake")
    wait_for("the lines to be stored", lambda: stored(site) >= lines, 1800)
    print(f"{what}: {megabytes:.0f} MB in lines of {megabytes * 1e6 / lines:.0f} bytes are stored "
          f"at {megabytes / (time.monotonic() - began):.0f} MB a second, or "
          f"{megabytes / (cpu_seconds(pid) - spent):.0f} for each second of CPU, "
          f"in {peak_megabytes(pid):.0f} MB of memory", flush=True)
    if stored(site) != lines:
        raise Failure("lines were stored twice")
    return lines


def catch_up() -> None:
    with closing(Site()) as site:
        pid = start(site)
        lines = take_in(site, pid, "tail", 250e6)
        began, spent = time.monotonic(), cpu_seconds(pid)
        site.forebay("resume")
        wait_for("the rows", lambda: site.table()["rows"] >= lines, 1800)
        print(f"They are delivered at {lines / (time.monotonic() - began):.0f} rows a second, for "
              f"{(cpu_seconds(pid) - spent) / lines * 1e6:.1f} us each, "
              f"in {peak_megabytes(pid):.0f} MB", flush=True)


def huge_file() -> None:
    with closing(Site()) as site:
        take_in(site, start(site, 'mode = "whole"\nsettle_seconds = 1\n'), "whole", 5e9)


def quiet_files() -> None:
    with closing(Site()) as site:
        pid = start(site)
        for n in range(QUIET_FILES):
            (site.folder / f"in/tank-{n:05}.csv").write_bytes(
                HEADER + b"2026-03-18T09:30:00Z,tank,batch,running,1,2,3,4,%d\n" % n)
        wait_for("the rows", lambda: site.table()["rows"] >= QUIET_FILES)
        most_open = len(os.listdir(f"/proc/{pid}/fd"))
        time.sleep(70)  # until the relay takes them for quiet
        began, spent = time.monotonic(), cpu_seconds(pid)
        time.sleep(QUIET_SECONDS)
        share = (cpu_seconds(pid) - spent) / (time.monotonic() - began)
        print(f"{QUIET_FILES} quiet files take {share:.2%} of a core, "
              f"{len(os.listdir(f'/proc/{pid}/fd'))} descriptors ({most_open} just after they were "
              f"written) and {peak_megabytes(pid):.0f} MB", flush=True)


def report() -> None:
    catch_up()
    huge_file()
    quiet_files()
