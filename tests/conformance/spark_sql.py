"""spark_sql.py FOLDER_OF_JARS: runs the SQL that Forebay prints on Spark with Delta.

Each source's table is created, filled with the relay's own rows twice over, and read through its
de-duplicating view. GRANT and CREATE VOLUME are left out, since only Databricks has them.
"""

import json
import re
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from pyspark.sql import SparkSession

from harness import FOREBAY, HUB_SOURCE, ROOT, TABLE, Site, wait_for
from spark_fleet import try_fleet
from spark_reducing import try_windows
from spark_remote import try_fleet_commands

QUEUE = '''type = "queue"
queue_name = "jobs"
connection_string = "${QUEUE_CONNECTION_STRING}"
'''
HTTP = 'type = "http"\nlisten = "127.0.0.1:1"\n'
IDENTITY = "columns = { identity = true }\n"
EVERY_TYPE = IDENTITY + "rescue_column = 'rest'\n[sources.telemetry.schema]\n" + "".join(
    f"{name} = '{kind}'\n" for name, kind in {
        "select": "string not null", "b": "boolean", "i8": "tinyint", "i16": "smallint",
        "i32": "int", "i64": "bigint", "f": "float", "d": "double", "dec": "decimal(10,2)",
        "day": "date", "at": "timestamp", "local": "timestamp_ntz", "raw": "binary",
        "v": "variant", "1st": "varchar(20)", "a": "array<struct<id: int not null>>",
        "m": "map<string, array<int not null>>", "s": "struct<order: int not null>"}.items())
FROM_TABLE = IDENTITY + 'format = "json"\n'


def run(spark, sql):
    for statement in re.sub(r"--.*", "", sql).split(";"):
        if statement.strip() and not statement.strip().startswith(("GRANT", "CREATE VOLUME")):
            spark.sql(statement.replace("main.ingest.", "ingest.")).collect()


def count(spark, name):
    return spark.table(name.removeprefix("main.")).count()


def insert_twice(spark, rows):
    """Only columns that read alike as JSON. The rest stay NULL, which must be allowed."""
    name = TABLE.removeprefix("main.")
    fields = spark.table(name).schema.fields
    plain = {f.name: f.dataType.simpleString() for f in fields}
    schema = ", ".join(f"`{n}` {t}" for n, t in plain.items() if t in ("string", "bigint"))
    text = spark.sparkContext.parallelize([json.dumps(row) for row in rows] * 2, 1)
    spark.read.schema(schema).json(text).write.format("delta").mode("append").saveAsTable(name)


def try_source(spark, source, with_rows):
    with closing(Site()) as site:
        site.start()
        site.configure(source)
        run(spark, f"DROP TABLE IF EXISTS {TABLE};" + site.forebay("sql", "telemetry"))
        run(spark, site.forebay("sql", "telemetry", "--view"))
        if not with_rows:
            assert count(spark, TABLE + "_distinct") == 0
            return
        site.start_relay()
        site.emulator("hubs/events", {"bodies": [json.dumps({"select": str(n)}) for n in range(9)]})
        wait_for("the rows", lambda: site.table()["rows"] == 9)
        insert_twice(spark, map(json.loads, (site.folder / f"{TABLE}.jsonl").open()))
        assert (count(spark, TABLE), count(spark, TABLE + "_distinct")) == (18, 9)
        if "schema" not in source:
            # Rows from before the identity columns have none, and are no copies of each other.
            run(spark, f"INSERT INTO {TABLE} (body) VALUES ('a'), ('b')")
            view = site.forebay("sql", "telemetry", "--view")
            run(spark, view.replace("CREATE OR REPLACE VIEW", "ALTER VIEW"))
            assert count(spark, TABLE + "_distinct") == 11
        else:
            site.configure(HUB_SOURCE + FROM_TABLE)
            run(spark, site.forebay("sql", "telemetry", "--view"))
            assert count(spark, TABLE + "_distinct") == 9


def try_fixes_of_check(spark):
    with closing(Site()) as site:
        site.start()
        create = f"CREATE TABLE {TABLE} (kept STRING NOT NULL) USING DELTA;"
        site.emulator("sql", create)
        run(spark, f"DROP TABLE IF EXISTS {TABLE};" + create)
        site.configure(HUB_SOURCE + EVERY_TYPE.replace("local =", "# ").replace("\nv =", "\n# "))
        checked = subprocess.run([FOREBAY, "check", "-c", site.config], env=site.environment(),
                                 capture_output=True, text=True, check=False).stdout
        fixes = re.findall(r"ALTER TABLE .*;", checked)
        assert len(fixes) > 15, checked
        run(spark, "".join(fixes))


def main():
    with tempfile.TemporaryDirectory() as folder:
        spark = SparkSession.builder.master("local[1]").config(map={
            "spark.jars": ",".join(map(str, Path(sys.argv[1]).resolve().glob("*.jar"))),
            "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            "spark.sql.warehouse.dir": folder, "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false", "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1", "spark.sql.shuffle.partitions": "1",
            "spark.databricks.delta.snapshotPartitions": "1"}).getOrCreate()
        spark.sparkContext.setLogLevel("ERROR")
        spark.sql("CREATE SCHEMA ingest")
        for file in sorted((ROOT / "sql").glob("*.sql"), key=lambda f: "VIEW" in f.read_text()):
            run(spark, file.read_text())
        for source in (HUB_SOURCE, HUB_SOURCE + EVERY_TYPE, QUEUE, HTTP):
            try_source(spark, source, with_rows=source.startswith(HUB_SOURCE))
        try_fixes_of_check(spark)
        try_fleet(spark, run)
        try_fleet_commands(spark, run)
        try_windows(spark, run)
        spark.stop()
    print("Spark with Delta ran all of it.")


main()
