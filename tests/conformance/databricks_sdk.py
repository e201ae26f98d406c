"""Databricks' SDK judges the emulator's Statement API. It reads the usual variables."""
import os

from databricks.sdk import WorkspaceClient
from databricks.sdk.errors import BadRequest, NotFound, PermissionDenied
from databricks.sdk.service.catalog import TableType
from databricks.sdk.service.sql import StatementState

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
