"""pyarrow_server.py PORT: takes DoPut as Zerobus does, and prints each row as pyarrow reads it."""
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import pyarrow as pa


def fields_of(message):
    """The length-delimited fields of a protobuf message, by number."""
    fields, at = {}, 0

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            value |= (message[at] & 127) << shift
            at, shift = at + 1, shift + 7
            if message[at - 1] < 128:
                return value

    while at < len(message):
        number, size = varint() >> 3, varint()
        fields[number], at = message[at:at + size], at + size
    return fields


def framed(fields):
    header = fields[2] + bytes(-len(fields[2]) % 8)
    return b"\xff" * 4 + len(header).to_bytes(4, "little") + header + fields.get(1000, b"")


def ack(offset, rows):
    text = json.dumps({"ack_up_to_offset": offset, "ack_up_to_records": rows}).encode()
    return bytes([10, len(text)]) + text


def do_put(requests, _context):
    schema, rows = framed(fields_of(next(requests))), 0
    yield ack(-1, 0)
    for fields in map(fields_of, requests):
        table = pa.ipc.open_stream(schema + framed(fields)).read_all()
        table.validate(full=True)
        for row in table.to_pylist():
            print(json.dumps(row, default=str), flush=True)
        rows += len(table)
        yield ack(json.loads(fields[3])["offset_id"], rows)


server = grpc.server(ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler(
    "arrow.flight.protocol.FlightService",
    {"DoPut": grpc.stream_stream_rpc_method_handler(do_put)})])
server.add_insecure_port(f"127.0.0.1:{sys.argv[1]}")
server.start()
server.wait_for_termination()
