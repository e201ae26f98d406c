"""Runs the view that merges windows, and the fleet's views over a source that reduces."""
import json
import shutil
import urllib.request
from contextlib import closing

from harness import TABLE, Site, free_port, wait_for
from spark_fleet import load

BEATS = "main.ingest.reducers"
SOURCE = """type = "http"
listen = "127.0.0.1:PORT"
schema = { device = "string", at = "timestamp", level = "int", state = "string" }
epoch_unit = "s"
window = { every = "2s", grace = "1s", time = "at", key = "device", values = ["level", "state"] }
[gateway]
name = "pumps 1"
heartbeat_table = "main.ingest.reducers"
heartbeat_seconds = 1
"""


def try_windows(spark, run):
    def query(sql):
        return [tuple(row) for row in spark.sql(sql.replace("main.ingest.", "ingest.")).collect()]

    def post(*readings):
        for device, second, level in readings:
            event = {"device": device, "at": 1_770_000_000 + second, "level": level, "fixed": 20,
                     "state": f"at {second}"}
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://127.0.0.1:{port}/events", json.dumps(event).encode()).close()
        drain()

    def drain():
        wait_for("the drain", lambda: not any(lane["pending_events"] for lane in site.lanes()))

    def start(source):
        log = site.folder / "relay.log"
        starts = log.read_text().count("relay: running") if log.exists() else 0
        site.configure(source.replace("PORT", str(port)), wal='keep_delivered = "1h"')
        site.emulator("sql", site.forebay("sql", "--fleet").split("-- Each source")[0])
        site.start_relay()
        wait_for("the relay", lambda: log.read_text().count("relay: running") > starts)

    def load_tables():
        site.stop("relay")
        run(spark, f"DROP TABLE IF EXISTS {TABLE}; DROP TABLE IF EXISTS {BEATS};"
            + site.forebay("sql", "telemetry") + site.forebay("sql", "telemetry", "--view")
            + site.forebay("sql", "--fleet"))
        for table in (TABLE, BEATS):
            load(spark, site, table)

    merged = (f"SELECT device, samples, level_min, level_max, level_mean, level_last, state_last "
              f"FROM {TABLE}_merged ORDER BY 1")
    port = free_port()
    with closing(Site()) as site:
        site.start()
        start(SOURCE)
        post(("a", 0, 1), ("a", 0, "bad"), ("a", 0, None), ("a", 1, 2), ("b", 0, 5))
        post(("a", 0, 9))
        load_tables()
        whole = [("a", 4, 1, 9, 4.0, 2, "at 1"), ("b", 1, 5, 5, 5.0, 5, "at 0")]
        assert query(merged) == whole, query(merged)
        assert query(f"SELECT verdict, reduced_by FROM {BEATS}_missing") == [("complete", "window")]
        assert query(f"SELECT first_sequence, last_sequence, explanation FROM {BEATS}_gaps") == [
            (1, 3, "counted in the row of a window, or filtered out, or dead letters")]

        # Replays add no sample, and a dead letter that is retried adds its own.
        start(SOURCE)
        for flags in ((), ("--from", "2"), ("--in-full",)):
            site.forebay("wal", "replay", "telemetry", "--yes", *flags)
            drain()
        site.stop("relay")
        start('fields = { level = "$.fixed" }\n' + SOURCE)
        site.forebay("deadletter", "retry", "--all")
        drain()
        load_tables()
        assert query(merged) == [("a", 5, 1, 20, 8.0, 2, "at 1"), whole[1]], query(merged)

        # A new disk numbers its events anew, and another `every` gives other windows.
        shutil.rmtree(site.folder / "log")
        start(SOURCE)
        post(("a", 0, 100))
        site.stop("relay")
        start(SOURCE.replace('"2s"', '"1s"'))
        site.forebay("wal", "replay", "telemetry", "--yes")
        drain()
        load_tables()
        assert query(f"SELECT window_seconds, samples, level_max FROM {TABLE}_merged "
                     "WHERE device = 'a' ORDER BY 1") == [(1, 1, 100), (2, 6, 100)]

        # After a takeover two rows may share some of their samples, and nobody knows how many.
        names = spark.table(TABLE.removeprefix("main.")).columns
        later = {"sequence_number": "sequence_number + 1", "last_sequence_number": "9"}
        query(f"INSERT INTO {TABLE} SELECT {', '.join(later.get(name, name) for name in names)} "
              f"FROM {TABLE} WHERE samples = 3")
        assert query(f"SELECT samples, level_count, level_mean, level_min FROM {TABLE}_merged "
                     "WHERE device = 'a' AND window_seconds = 2") == [(None, None, None, 1)]
