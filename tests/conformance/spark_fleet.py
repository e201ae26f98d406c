"""Runs the fleet's views over real rows and heartbeats, after kills, a filter and a loss."""
import json
import re
import signal
import urllib.request
from contextlib import closing

from harness import TABLE, Site, free_port, wait_for

BEATS = "main.ingest.gateways"
SOURCE = """type = "http"
listen = "127.0.0.1:PORT"
schema = { n = "int" }
drop_when = { "$.type" = "noise" }
columns = { identity = true, gateway_name = true }
[sources.hub]
type = "eventhubs"
connection_string = "${EVENTHUB_CONNECTION_STRING}"
event_hub_name = "events"
table = "main.ingest.hub"
record_type = "arrow"
columns = { gateway_name = true }
[gateway]
name = "hall 7"
heartbeat_table = "main.ingest.gateways"
heartbeat_seconds = 1
"""


def relay_through_faults(site):
    """Sequence 0 to 99 arrive, less the noise and one bad event. 100 to 109 are lost."""
    port = free_port()
    site.start()
    site.configure(SOURCE.replace("PORT", str(port)), "max_retry_pause_ms = 200")
    site.emulator("sql", site.forebay("sql", "hub"))
    site.emulator("sql", site.forebay("sql", "--fleet").split("-- Each source")[0])

    def start():
        starts = (site.folder / "relay.log").read_text().count("the log is in")
        site.start_relay()
        wait_for("the relay",
                 lambda: (site.folder / "relay.log").read_text().count("the log is in") > starts)

    def post(numbers):
        for n in numbers:
            event = {"n": "bad" if n == 55 else n, "type": "noise" if n % 10 == 3 else "reading"}
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://127.0.0.1:{port}/events", json.dumps(event).encode()).close()

    def drain():
        wait_for("the drain", lambda: not any(lane["pending_events"] for lane in site.lanes()))

    (site.folder / "relay.log").touch()
    site.emulator("zerobus", {"ack_delay_ms": 300})
    for first in range(0, 100, 25):
        start()
        site.emulator("hubs/events", {"generate": 400, "first": 16 * first})
        post(range(first, first + 25))
        site.stop("relay", signal.SIGKILL)
    start()
    drain()
    site.forebay("pause", "telemetry")
    post(range(100, 120))
    site.forebay("wal", "drop", "telemetry", "--to", "109", "--yes")
    site.forebay("resume")
    wait_for("the hub",
             lambda: site.emulator()["tables"]["main.ingest.hub"]["distinct_positions"] == 1600)
    drain()
    site.stop("relay")


def load(spark, site, table):
    """Zerobus takes a time as a number of microseconds, and Spark's JSON reader as seconds."""
    name = table.removeprefix("main.")
    text = (site.folder / f"{table}.jsonl").read_text().replace("main.ingest.", "ingest.")
    lines = re.sub(r'(_at"|_time"): ?(\d+)\d{6}\b', r"\1:\2", text).splitlines()
    reader = spark.read.schema(spark.table(name).schema)
    rows = reader.json(spark.sparkContext.parallelize(lines, 1))
    rows.write.format("delta").mode("append").saveAsTable(name)


def try_fleet(spark, run):
    def query(sql):
        return [tuple(row) for row in spark.sql(sql.replace("main.ingest.", "ingest.")).collect()]

    with closing(Site()) as site:
        relay_through_faults(site)
        fleet = site.forebay("sql", "--fleet")
        run(spark, f"DROP TABLE IF EXISTS {TABLE};" + site.forebay("sql", "telemetry")
            + site.forebay("sql", "hub") + fleet)
        for table in (TABLE, "main.ingest.hub", BEATS):
            load(spark, site, table)
    alerts = re.findall(r"^--   (SELECT .*);$", fleet, re.MULTILINE)
    totals = query(f"SELECT source_name, verdict, sum(delivered), sum(arrived), sum(filtered), "
                   f"sum(dead_lettered) FROM {BEATS}_missing GROUP BY ALL ORDER BY 1")
    assert totals == [("hub", "complete", 1600, 1600, 0, 0),
                      ("telemetry", "complete", 98, 98, 11, 1)], totals
    gaps = f"SELECT first_sequence, last_sequence, explanation FROM {BEATS}_gaps ORDER BY 1"
    expected = [(n, n, "filtered out, or dead letters") for n in (*range(3, 100, 10), 55, 113)]
    expected.append((100, 109, "lost: given up by `wal drop`"))
    assert query(gaps) == sorted(expected), query(gaps)
    assert [len(query(alert)) for alert in alerts[1:]] == [0, 0, 1, 0]

    # Rows that Databricks acknowledged and then lost, and a gateway that went silent while blocked.
    query("DELETE FROM main.ingest.hub WHERE partition_id = '2' AND sequence_number IN (7, 8)")
    query(f"INSERT INTO {BEATS} (gateway_name, reported_at, heartbeat_seconds, source_name, state, "
          "seconds_until_full) VALUES ('hall 8', now() - INTERVAL 1 HOUR, 60, 's', 'blocked', 9), "
          "('hall 8', now() + INTERVAL 30 DAYS, 60, 's', 'ok', NULL)")
    flagged = query(f"SELECT partition_id, first_sequence, last_sequence FROM {BEATS}_gaps "
                    "WHERE flagged")
    assert flagged == [("2", 7, 8)], flagged
    assert [max(query(alert))[0] for alert in alerts] == ["hall 8"] * 3 + ["hall 7"] * 2
