"""Ingests the JSON array on standard input through Databricks' SDK: singly, then as a batch."""

import json
import sys

from zerobus.sdk.shared import TableProperties
from zerobus.sdk.sync import ZerobusSdk

endpoint, workspace_url, client_id, secret, table = sys.argv[1:]
rows = json.load(sys.stdin)
half = len(rows) // 2

stream = ZerobusSdk(endpoint, workspace_url).create_stream(
    client_id, secret, TableProperties(table))
for row in rows[:half]:
    stream.wait_for_offset(stream.ingest_record_offset(row))
stream.ingest_records_offset(rows[half:])
stream.flush()
stream.close()
