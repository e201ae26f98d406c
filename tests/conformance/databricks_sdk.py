"""Databricks' SDK judges the emulator's Statement and Files APIs.

It reads the usual variables.
"""
import io
import json
import os
import urllib.request

from databricks.sdk import WorkspaceClient
from databricks.sdk.errors import AlreadyExists, BadRequest, NotFound, PermissionDenied
from databricks.sdk.service.catalog import TableType
from databricks.sdk.service.sql import StatementParameterListItem, StatementState

WAREHOUSE = os.environ["DATABRICKS_WAREHOUSE_ID"]
workspace = WorkspaceClient()
statements = workspace.statement_execution


def run(sql, wait="5s", warehouse=WAREHOUSE):
    return statements.execute_statement(sql, warehouse, wait_timeout=wait)


def refuses(error, call, *arguments):
    try:
        call(*arguments)
    except error:
        return True
    return False


assert refuses(NotFound, workspace.schemas.get, "a.b")
failed = run("CREATE TABLE a.b.c (n INT)").status
assert failed.state == StatementState.FAILED and "SCHEMA_NOT_FOUND" in failed.error.message, failed
assert run("CREATE SCHEMA IF NOT EXISTS a.b").status.state == StatementState.SUCCEEDED
assert workspace.schemas.get("a.b").full_name == "a.b"

pending = run("CREATE TABLE a.b.c (n INT)", wait="0s")
assert pending.status.state == StatementState.PENDING
assert statements.get_statement(pending.statement_id).status.state == StatementState.SUCCEEDED
assert [column.name for column in workspace.tables.get("a.b.c").columns] == ["n"]
assert run("CREATE VIEW a.b.v AS SELECT n FROM a.b.c").status.state == StatementState.SUCCEEDED
assert workspace.tables.get("a.b.v").table_type == TableType.VIEW

cancelled = run("CREATE TABLE a.b.d (n INT)", wait="0s").statement_id
statements.cancel_execution(cancelled)
assert statements.get_statement(cancelled).status.state == StatementState.CANCELED
assert refuses(NotFound, workspace.tables.get, "a.b.d")

two = run("CREATE TABLE a.b.e (n INT); CREATE TABLE a.b.f (n INT)")
assert two.status.state == StatementState.FAILED
assert refuses(BadRequest, run, "CREATE SCHEMA IF NOT EXISTS a.c", "3s")
assert refuses(NotFound, run, "CREATE SCHEMA IF NOT EXISTS a.c", "5s", "another")
stranger = WorkspaceClient(token="another").statement_execution
assert refuses(PermissionDenied, stranger.execute_statement, "SELECT 1", WAREHOUSE)


def control(route, body):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    url = f"{os.environ['DATABRICKS_HOST']}/emulator/{route}"
    return json.load(opener.open(url, json.dumps(body).encode()))


control("workspace", {"hold_queries": True, "rows_in_a_chunk": 2})
query = statements.execute_statement(
    "SELECT :n", WAREHOUSE, parameters=[StatementParameterListItem("n", value="1")]).statement_id
assert control("workspace", {})["queries"][query]["parameters"] == {"n": "1"}
control(f"queries/{query}", {"columns": ["n"], "rows": [["1"], [None], ["3"]]})
answer = statements.get_statement(query)
assert [column.name for column in answer.manifest.schema.columns] == ["n"]
assert answer.result.data_array == [["1"], [None]] and answer.result.next_chunk_internal_link
last = statements.get_statement_result_chunk_n(query, answer.result.next_chunk_index)
assert last.data_array == [["3"]] and last.next_chunk_index is None

files = workspace.files
FOLDER = "/Volumes/a/b/v/a folder"
FILE = FOLDER + "/0000"


def upload(path, content=b"", overwrite=False):
    files.upload(path, io.BytesIO(content), overwrite=overwrite)


def names(folder, **options):
    return [entry.name for entry in files.list_directory_contents(folder, **options)]


assert refuses(NotFound, upload, FILE)
assert run("CREATE VOLUME IF NOT EXISTS a.b.v").status.state == StatementState.SUCCEEDED
assert names("/Volumes/a/b/v") == [] and refuses(NotFound, names, FOLDER)
upload(FILE, b"first")
assert refuses(AlreadyExists, upload, FILE)
upload(FILE, bytes(range(256)), overwrite=True)
assert files.download(FILE).contents.read() == bytes(range(256))
about = files.get_metadata(FILE)
assert about.content_length == 256 and about.last_modified.endswith("GMT")
[entry] = files.list_directory_contents("/Volumes/a/b/v")
assert (entry.name, entry.is_directory) == ("a folder", True)

for number in range(1, 1003):
    upload(f"{FOLDER}/{number:04}")
listings = control("workspace", {})["workspace"]["listings"]
assert names(FOLDER, page_size=5000) == [f"{number:04}" for number in range(1003)]
assert control("workspace", {"first_page_is_empty": True})["workspace"]["listings"] == listings + 2
assert len(names(FOLDER, page_size=400)) == 1003
files.delete(FILE)
assert refuses(NotFound, files.download, FILE) and refuses(NotFound, files.delete, FILE)
assert refuses(BadRequest, files.delete_directory, FOLDER)
assert refuses(PermissionDenied, WorkspaceClient(token="another").files.download, FILE)
