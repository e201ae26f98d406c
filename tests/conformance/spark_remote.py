"""Has Spark answer the queries of `fleet ls`, `results` and `missing`, over two relays' rows."""
import json
import subprocess
import urllib.request
from contextlib import closing

from harness import FOREBAY, Site, free_port, wait_for
from spark_fleet import load

BEATS = "main.ingest.fleet"
READINGS = "main.ingest.fleet_readings"
LETTERS = "main.ingest.fleet_letters"
CONFIG = f"""[databricks]
workspace_url = "${{DATABRICKS_WORKSPACE_URL}}"
zerobus_endpoint = "${{ZEROBUS_ENDPOINT}}"
client_id = "${{DATABRICKS_CLIENT_ID}}"
client_secret = "${{DATABRICKS_CLIENT_SECRET}}"
[gateway]
heartbeat_table = "{BEATS}"
dead_letter_table = "{LETTERS}"
control_folder = "/Volumes/main/ingest/control"
"""
SOURCES = f"""[sources.plant]
type = "http"
listen = "127.0.0.1:${{PORT}}"
table = "{READINGS}"
schema = {{ n = "int" }}
columns = {{ identity = true, gateway_name = true }}
"""


def rows_of(site, table):
    lines = (site.folder / f"{table}.jsonl").read_text().split("\n")[:-1]
    return list(map(json.loads, lines))


def ask(spark, site, *arguments):
    """The command's exit status and its lines of JSON."""
    with subprocess.Popen([FOREBAY, "fleet", *arguments, "--json", "-c", site.config],
                          env=site.environment(), stdout=subprocess.PIPE) as command:
        while command.poll() is None:
            for key, query in site.emulator()["queries"].items():
                frame = spark.sql(query["statement"].replace("main.ingest.", "ingest."),
                                  args=query["parameters"])
                as_text = frame.select([frame[name].cast("string") for name in frame.columns])
                site.emulator(f"queries/{key}", {"columns": frame.columns,
                                                 "rows": list(map(list, as_text.collect()))})
        return command.returncode, [json.loads(line) for line in command.stdout]


def run_two_gateways(site):
    """Returns the ids of the two pushes and the two commands. `away` stops after the first push."""
    key, sources = str(site.folder / "fleet.key"), site.folder / "sources.toml"
    site.config.write_text(CONFIG)
    sources.write_text(SOURCES)
    public_key = site.forebay("fleet", "keygen", key).strip()
    site.forebay("sql", "--apply", "--sources", str(sources))

    def order(verb, *words):
        done = subprocess.run([FOREBAY, "fleet", verb, "-c", site.config, "--json", "--yes",
                               "--all", "--key", key, *words],
                              env=site.environment(), check=True, capture_output=True)
        return json.loads(done.stdout)["id"]

    def await_results(count):
        wait_for("the results", lambda: len(rows_of(site, BEATS + "_results")) == count)

    for name in ("away", "hall 7"):
        port = site.settings["PORT"] = str(free_port())
        config = site.folder / f"{name}.toml"
        config.write_text(f'{CONFIG}name = "{name}"\ncontrol_keys = ["{public_key}"]\n'
                          f'control_poll_seconds = 1\n[wal]\npath = "{name}"\n')
        site.spawn(name, FOREBAY, "run", "-c", str(config))
    first = order("push", str(sources))
    await_results(2)
    site.stop("away")
    sources.write_text(SOURCES + "priority = 6\n")
    second = order("push", str(sources))
    pause = order("run", "--", "pause")
    await_results(4)
    for n in (0, 1, 2, 3, "bad"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{port}/events", json.dumps({"n": n}).encode()).close()
    order("run", "--", "wal", "drop", "plant", "--to", "0")
    order("run", "--", "resume")
    failing = order("run", "--", "pause", "mistyped")
    await_results(7)
    wait_for("the dead letter", lambda: len(rows_of(site, LETTERS)) == 1)
    site.stop("hall 7")
    return first, second, pause, failing


def try_fleet_commands(spark, run):
    with closing(Site()) as site:
        site.start()
        first, second, pause, failing = run_two_gateways(site)
        sources = ("--sources", str(site.folder / "sources.toml"))
        run(spark, site.forebay("sql", *sources) + site.forebay("sql", "--fleet", *sources))
        for table in (READINGS, BEATS, BEATS + "_results", LETTERS):
            load(spark, site, table)
        site.emulator("workspace", {"hold_queries": True, "rows_in_a_chunk": 1})
        [letter] = spark.table(LETTERS.removeprefix("main.")).collect()
        assert letter.body == '{"n": "bad"}' and letter.dead_lettered_at, letter

        status, gateways = ask(spark, site, "ls")
        found = [(one["gateway"], one["state"], one["config_version"], one["yet_to_take"],
                  one["dead_letters"]) for one in gateways]
        assert (status, found) == (1, [("hall 7", "attention", second, None, 1),
                                       ("away", "stopped", first, second, 0)]), gateways

        status, results = ask(spark, site, "results")
        assert (status, [one["outcome"] for one in results]) == (
            1, ["applied"] * 3 + ["succeeded"] * 3 + ["failed"]), results
        status, results = ask(spark, site, "results", str(pause))
        assert [one["outcome"] for one in results] == ["succeeded", "no answer yet"], results
        assert ask(spark, site, "results", "--to", "AWAY")[0] == 0
        status, [result] = ask(spark, site, "results", str(failing), "--to", "hall 7")
        assert (status, result["exit_status"], result["output_is_cut"]) == (1, 2, False), result

        status, [loss] = ask(spark, site, "missing")
        assert (status, loss["type"], loss["events"]) == (1, "loss", 1), loss
        assert ask(spark, site, "missing", "--since", "0") == (0, [])
        run(spark, f"DELETE FROM {READINGS} WHERE n = 2")
        status, [lane] = ask(spark, site, "missing", "--since", "0")
        assert (status, lane["verdict"], lane["missing"]) == (1, "MISSING", 1), lane
