"""Measures what routes cost: the memory for one large event, and the CPU for many small ones."""
import json
import time
from contextlib import closing

from flows import HTTP
from gateway import Gateway
from harness import Failure, wait_for
from measure import telemetry
from meter import cpu_seconds, peak_megabytes

MOST_ROUTES = 16
LEGAL_RECORDS = 490_000
TOO_MANY_RECORDS = 1_000_000
SCHEMA = 'schema = { t = "int" }\n'


def routed(routes: int, schema: str = SCHEMA) -> Gateway:
    """Route i takes every record whose t, from 0 to 15, leaves i when divided by `routes`."""
    keys = HTTP + schema
    for route in range(routes):
        keys += (f'[sources.telemetry.routes.r{route}]\ntable = "main.ingest.r{route}"\n'
                 f'when = {{ t = {list(range(route, MOST_ROUTES, routes))} }}\n{schema}')
    return Gateway(keys)


def await_rows(site: Gateway, routes: int, records: int) -> None:
    """Checks that each table has its share of the records, which were given each t in turn."""
    def rows() -> list[int]:
        tables = site.emulator()["tables"]
        return [tables[f"main.ingest.r{route}"].get("rows", 0) for route in range(routes)]
    wait_for("the rows", lambda: sum(rows()) >= records, 600)
    wait_for("the cursors", lambda: site.total("pending_events") == 0)
    if rows() != [len(range(route, records, routes)) for route in range(routes)]:
        raise Failure(f"{records} records gave these rows: {rows()}")


def array_of(records: int) -> bytes:
    return ("[" + ",".join(f'{{"t":{n % MOST_ROUTES}}}' for n in range(records)) + "]").encode()


def large_event() -> None:
    body = array_of(LEGAL_RECORDS)
    with closing(routed(MOST_ROUTES)) as site:
        site.post([body])
        await_rows(site, MOST_ROUTES, LEGAL_RECORDS)
        print(f"One event of {len(body) / 2**20:.1f} MiB with {LEGAL_RECORDS} records, "
              f"{MOST_ROUTES} routes: {peak_megabytes(site.pid):.0f} MB, "
              f"{cpu_seconds(site.pid):.1f} s of CPU", flush=True)


def event_over_the_limit() -> None:
    body = b"[" + b"0," * (2 * TOO_MANY_RECORDS) + b"0]"
    with closing(routed(MOST_ROUTES)) as site:
        began = time.monotonic()
        site.post([body])
        wait_for("the refusal", lambda: site.total("pending_events") == 0)
        took = time.monotonic() - began
        letters = site.forebay("deadletter", "ls", "--json").splitlines()
        if len(letters) != 1 or "values" not in letters[0]:
            raise Failure(f"the event gave these dead letters: {letters}")
        print(f"One event of {len(body) / 2**20:.1f} MiB over the limit on values, {MOST_ROUTES} "
              f"routes: {peak_megabytes(site.pid):.0f} MB, refused in {took:.1f} s", flush=True)


def cpu_for(routes: int, events: list[bytes], records: int, schema: str) -> float:
    requests = [b"\n".join(events[at:at + 500]) for at in range(0, len(events), 500)]
    with closing(routed(routes, schema)) as site:
        before = cpu_seconds(site.pid)
        site.post(requests, "application/x-ndjson")
        await_rows(site, routes, records)
        return cpu_seconds(site.pid) - before


def compare(what: str, events: list[bytes], records: int, schema: str) -> None:
    few, many = (cpu_for(routes, events, records, schema) for routes in (2, MOST_ROUTES))
    print(f"{len(events)} {what}: {few:.2f} s of CPU through 2 routes and {many:.2f} s through "
          f"{MOST_ROUTES}, or {many / few:.1f} times", flush=True)


def report(events: int) -> None:
    large_event()
    event_over_the_limit()
    samples = [json.dumps({"t": n % MOST_ROUTES, **json.loads(telemetry(n))}).encode()
               for n in range(256 * MOST_ROUTES)]
    compare("events of 1 KB", [samples[n % len(samples)] for n in range(events)], events,
            'schema = { t = "int", device = "string" }\n')
    compare("events of 64 records for every route", [array_of(64)] * (events // 8),
            64 * (events // 8), SCHEMA)
    print("Every row arrived once.")
