"""Ingests a compressed Arrow batch through Databricks' SDK."""
import datetime
import sys

import pyarrow as pa
from zerobus.sdk.shared.arrow import ArrowStreamConfigurationOptions, IPCCompression
from zerobus.sdk.sync import ZerobusSdk

endpoint, workspace_url, client_id, secret, table = sys.argv[1:]
schema = pa.schema([("n", pa.int64()), ("s", pa.large_utf8()), ("at", pa.timestamp("us", "UTC")),
                    ("a", pa.list_(pa.int32()))])
at = datetime.datetime(1970, 1, 1, 0, 0, 1, tzinfo=datetime.timezone.utc)
rows = [{"n": 1, "s": "é" * 200, "at": at, "a": [1, 2]}, {"n": 2}]
stream = ZerobusSdk(endpoint, workspace_url).create_arrow_stream(
    table, schema, client_id, secret,
    ArrowStreamConfigurationOptions(ipc_compression=IPCCompression.ZSTD))
for _ in range(3):
    stream.wait_for_offset(stream.ingest_batch(pa.RecordBatch.from_pylist(rows, schema)))
stream.close()
