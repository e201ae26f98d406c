"""Measures the relay under strain: a thin link, a huge hub, bad rows, and many senders."""
import asyncio
import json
import os
import resource
import ssl
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Optional

from flows import HTTP
from gateway import Gateway
from harness import HUB_SOURCE, ROOT, TABLE, Failure, Site, free_port, wait_for
from meter import cpu_seconds, peak_megabytes

EVENT_BYTES = 1024
LINK_SECONDS = 60


def thin_link(kilobits: int, partitions: int) -> None:
    with closing(Site()) as site:
        site.start("--partitions", str(partitions), "--discard-rows")
        pasted = site.settings["EVENTHUB_CONNECTION_STRING"]
        far, near = pasted.split(":")[2].split("/")[0], str(free_port())
        site.spawn("link", sys.executable, str(ROOT / "scripts/bad_link.py"), near, far,
                   "--kilobits", str(kilobits), "--round-trip", "0.6")
        site.settings["EVENTHUB_CONNECTION_STRING"] = pasted.replace(far, near)
        site.configure()
        site.emulator("hubs/events", {"generate": kilobits * 12})
        site.start_relay()

        def stored() -> int:
            return sum(lane["durable"] + 1 for lane in site.lanes())
        wait_for("the first row", lambda: site.table()["rows"] > 0)
        before = stored()
        time.sleep(LINK_SECONDS)
        share = (stored() - before) * EVENT_BYTES * 8 / LINK_SECONDS / (kilobits * 1000)
        print(f"{kilobits} kbit/s, 600 ms, {partitions} partitions: the bodies of stored events "
              f"are {share:.2f} of the link, over "
              f"{site.emulator()['eventhubs']['connections']} connection(s)", flush=True)


def huge_hub() -> None:
    with closing(Site()) as site:
        site.start("--partitions", "1024", "--discard-rows")
        site.configure()
        site.emulator("hubs/events", {"generate": 10_240})
        began = time.monotonic()
        pid = site.start_relay().pid
        wait_for("every event", lambda: site.table()["distinct_positions"] == 10_240, 600)
        hub = site.emulator()["eventhubs"]
        print(f"1,024 partitions: all read after {time.monotonic() - began:.0f} s, in "
              f"{peak_megabytes(pid):.0f} MB, with {hub['most_management_calls_in_a_second']} "
              f"management calls in the busiest second and {hub.get('throttled_calls', 0)} "
              "throttled", flush=True)


def deliver_with_bad_rows(bad_one_in: int) -> tuple[float, float]:
    """Events a second, and CPU seconds in all. The table's column is narrower than the schema's."""
    events = 400_000
    with closing(Site()) as site:
        site.start("--partitions", "8", "--discard-rows")
        site.emulator("sql", f"CREATE TABLE {TABLE} (n INT, note STRING)")
        site.configure(HUB_SOURCE + 'schema = { n = "bigint", note = "string" }')
        bodies = [json.dumps({"n": 1 << 40 if n % bad_one_in == bad_one_in - 1 else n,
                              "note": os.urandom(100).hex() * 5}) for n in range(20_200)]
        for _ in range(events // len(bodies)):
            site.emulator("hubs/events", {"bodies": bodies})
        good = events // len(bodies) * (len(bodies) - len(bodies) // bad_one_in)
        pid = site.start_relay().pid
        wait_for("the first row", lambda: site.table()["rows"] > 0)
        began, before = time.monotonic(), site.table()["rows"]
        wait_for("every good row", lambda: site.table()["rows"] == good)
        if site.table().get("refusals"):
            raise Failure("Zerobus had to refuse a row")
        return (good - before) / (time.monotonic() - began), cpu_seconds(pid)


def bad_rows() -> None:
    usual, bad = (max(deliver_with_bad_rows(one_in) for _ in range(3)) for one_in in (10**9, 101))
    print(f"With 1% of rows bad for the table: {bad[0] / usual[0]:.2f} of the usual rate, at "
          f"{bad[1] / usual[1]:.2f} of the usual CPU, and no stream is refused", flush=True)


async def post(port: int, tls: Optional[ssl.SSLContext], bodies: list[bytes]) -> list[str]:
    """The status of each answer, on one connection."""
    statuses: list[str] = []
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=tls)
        for body in bodies:
            writer.write(b"POST /events HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
            statuses.append((await reader.readuntil(b"}\n")).split()[1].decode())
            await asyncio.sleep(1)
        writer.close()
    except (OSError, asyncio.IncompleteReadError):
        statuses.append("no answer")
    return statuses


def crowd(name: str, senders: int, bodies: list[bytes], tls: bool = False) -> None:
    keys = 'certificate_file = "served/certificate.pem"\nkey_file = "served/key.pem"\n' * tls
    with closing(Gateway(HTTP + keys, served_certificate=tls)) as site:
        trust = site.folder / "served/certificate.pem"
        context = ssl.create_default_context(cafile=trust) if tls else None

        async def post_all() -> list[list[str]]:
            return await asyncio.gather(*(post(site.port, context, bodies) for _ in range(senders)))
        answers = Counter(status for each in asyncio.run(post_all()) for status in each)
        print(f"{name}: {dict(answers)}, in {peak_megabytes(site.pid):.0f} MB", flush=True)


def report() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    bad_rows()
    small = [b"x" * 200] * 10
    crowd("1,000 keep-alive senders, ten requests each", 1000, small)
    crowd("The same with TLS", 1000, small, tls=True)
    crowd("24 uploads of 6 MB at once", 24, [os.urandom(3_000_000).hex().encode()])
    # These only wait for their links and limits, so they run side by side.
    with ThreadPoolExecutor(6) as pool:
        runs = [pool.submit(thin_link, *link) for link in
                [(128, 1), (128, 8), (128, 32), (1000, 8), (10_000, 8)]] + [pool.submit(huge_hub)]
        for run in runs:
            run.result()
