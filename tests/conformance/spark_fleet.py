"""Runs the fleet's views over real rows and heartbeats, after kills, a filter and a loss."""
import json
import re
import shutil
import signal
import urllib.request
from contextlib import closing
from datetime import datetime, timedelta, timezone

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
on_gap = "continue"
partition_refresh_ms = 1000
columns = { gateway_name = true }
[gateway]
name = "hall 7"
heartbeat_table = "main.ingest.gateways"
heartbeat_seconds = 1
"""


class Gateway:
    """A relay with a name and a log of its own. All gateways share the site's hub and tables."""

    def __init__(self, site, name):
        self.site, self.name, self.port = site, name, free_port()
        self.replace_disk()
        self.configure()

    def replace_disk(self):
        shutil.rmtree(self.site.folder / "log", ignore_errors=True)

    def configure(self, old="PORT", new="PORT"):
        source = SOURCE.replace(old, new).replace("PORT", str(self.port))
        self.site.configure(source.replace("hall 7", self.name), "max_retry_pause_ms = 200",
                            'keep_delivered = "1h"')

    def start(self):
        log = self.site.folder / "relay.log"
        starts = log.read_text().count("the log is in")
        self.site.start_relay()
        wait_for("the relay", lambda: log.read_text().count("the log is in") > starts)

    def post(self, numbers):
        for n in numbers:
            event = {"n": "bad" if n == 55 else n, "fixed": n,
                     "type": "noise" if n % 10 == 3 else "reading"}
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://127.0.0.1:{self.port}/events", json.dumps(event).encode()).close()

    def read_hub(self, count):
        """Adds so many events to the hub, and waits until the log has every one."""
        ends = self.site.emulator("hubs/events", {"generate": count})["hubs"]["events"]
        wait_for("the hub", lambda: ends == [end for _, end in sorted(
            {lane["partition"]: lane["durable"] for lane in self.site.lanes()
             if lane["source"] == "hub"}.items())])

    def drain(self):
        wait_for("the drain",
                 lambda: not any(lane["pending_events"] for lane in self.site.lanes()))

    def stop(self):
        self.drain()
        self.site.stop("relay")


def relay_through_faults(site):
    """Sequence 0 to 99 arrive, less the noise and one bad event. 100 to 109 are lost."""
    site.start()
    gateway = Gateway(site, "hall 7")
    start, post, drain = gateway.start, gateway.post, gateway.drain
    site.emulator("sql", site.forebay("sql", "hub"))
    site.emulator("sql", site.forebay("sql", "--fleet").split("-- Each source")[0])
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


def relay_rows_that_could_hide_others(site):
    site.emulator("zerobus", {"ack_delay_ms": 0})
    for name, change, command in (
            ("retry", ("schema =", 'fields = { n = "$.fixed" }\nschema ='),
             ("deadletter", "retry", "--all")),
            ("replay", ("drop_when", "# "), ("wal", "replay", "telemetry", "--yes"))):
        gateway = Gateway(site, name)
        gateway.start()
        gateway.post(range(50, 60) if name == "retry" else range(10))
        gateway.stop()
        gateway.configure(*change)
        site.forebay(*command)
        gateway.start()
        gateway.stop()

    gateway = Gateway(site, "new hub")
    gateway.start()
    gateway.read_hub(4)
    gateway.stop()
    for count in (40, 20):
        site.emulator("hubs/events", {"create": 4})
        gateway.start()
        gateway.read_hub(count)
        gateway.stop()

    # Each old disk goes with 8 events of the hub. Only with a checkpoint are they read again.
    for name in ("new disk", "no checkpoint"):
        gateway = Gateway(site, name)
        gateway.start()
        gateway.post(range(10))
        gateway.read_hub(8)
        gateway.drain()
        site.forebay("pause", "hub")
        gateway.read_hub(8)
        site.stop("relay")
        gateway.replace_disk()
        if name == "no checkpoint":
            site.psql("DELETE FROM forebay.checkpoints")
            gateway.configure("on_gap", 'start_mode = "latest"\non_gap')
        gateway.start()
        gateway.post(range(5))
        wait_for("the partitions", lambda: len(site.lanes()) == 5)
        gateway.read_hub(8)
        gateway.stop()


def check_that_no_row_hides_another(query):
    def verdicts():
        rows = query(f"SELECT gateway_name, source_name, collect_set(verdict) FROM {BEATS}_missing "
                     "WHERE delivered > 0 AND gateway_name <> 'hall 7' GROUP BY ALL")
        return {f"{gateway}/{source}": sorted(found) for gateway, source, found in rows}

    expected = {"retry/telemetry": ["complete"], "replay/telemetry": ["complete"],
                "new hub/hub": ["complete"], "new disk/hub": ["complete"],
                "new disk/telemetry": ["cannot tell"], "no checkpoint/telemetry": ["cannot tell"],
                "no checkpoint/hub": ["cannot tell", "complete"]}
    assert (found := verdicts()) == expected, found
    query(f"DELETE FROM {TABLE} WHERE gateway_name IN ('retry', 'replay') AND sequence_number = 7")
    [(old_hub_ends,)] = query("SELECT unix_micros(max(enqueued_time)) FROM main.ingest.hub "
                              "WHERE gateway_name = 'new hub' AND sequence_number = 9")
    query("DELETE FROM main.ingest.hub WHERE gateway_name = 'new hub' AND sequence_number = 2 "
          f"AND unix_micros(enqueued_time) > {old_hub_ends}")
    expected |= {"retry/telemetry": ["MISSING"], "replay/telemetry": ["cannot tell"],
                 "new hub/hub": ["MISSING", "complete"]}
    assert (found := verdicts()) == expected, found
    unknown = query(f"SELECT DISTINCT events, lost FROM {BEATS}_losses JOIN {BEATS}_status "
                    "USING (gateway_name, source_name) WHERE gateway_name = 'new hub'")
    assert unknown == [(None, "an unknown number")], unknown


def load(spark, site, table):
    """Zerobus takes a time as a number of microseconds, and Spark's JSON reader as text."""

    def as_text(found):
        time = datetime(1970, 1, 1, tzinfo=timezone.utc) + timedelta(microseconds=int(found[2]))
        return f'{found[1]}:"{time.isoformat()}"'

    name = table.removeprefix("main.")
    text = (site.folder / f"{table}.jsonl").read_text().replace("main.ingest.", "ingest.")
    lines = re.sub(r'(_at"|_time"|_start"): ?(\d+)', as_text, text).splitlines()
    reader = spark.read.schema(spark.table(name).schema)
    rows = reader.json(spark.sparkContext.parallelize(lines, 1))
    rows.write.format("delta").mode("append").saveAsTable(name)


def try_fleet(spark, run):
    def query(sql):
        return [tuple(row) for row in spark.sql(sql.replace("main.ingest.", "ingest.")).collect()]

    with closing(Site()) as site:
        relay_through_faults(site)
        relay_rows_that_could_hide_others(site)
        fleet = site.forebay("sql", "--fleet")
        run(spark, f"DROP TABLE IF EXISTS {TABLE};" + site.forebay("sql", "telemetry")
            + site.forebay("sql", "hub") + fleet)
        for table in (TABLE, "main.ingest.hub", BEATS):
            load(spark, site, table)
    check_that_no_row_hides_another(query)
    query(f"DELETE FROM {BEATS} WHERE gateway_name <> 'hall 7'")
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
