"""encoded_cases.py FOLDER: prints payload cases whose bodies fastavro and protoc have encoded.

The cases are as in tests/rows/cases. Their schema files go into FOLDER.
"""
import base64
import datetime
import decimal
import io
import json
import subprocess
import sys
from pathlib import Path

import fastavro

FOLDER = Path(sys.argv[1])
AT = datetime.datetime(2026, 3, 18, 12, 0, 0, 123456, datetime.timezone.utc)
AT_US = 1773835200123456


def case(kind, config, body, rows=(), bad=None, **more):
    if bad is not None:
        more.update(dead_letters=1, reason_names=bad)
    print(json.dumps({"kind": kind, "config": config, "rows": list(rows),
                      "body_base64": base64.b64encode(body).decode(), **more}))


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def record(name, **fields):
    return {"type": "record", "name": name, "namespace": "plant",
            "fields": [{"name": key, "type": value} for key, value in fields.items()]}


def datum(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def container(schema, values, codec="null"):
    out = io.BytesIO()
    fastavro.writer(out, schema, values, codec=codec, sync_interval=20)
    return out.getvalue()


def avro_keys(name, schema):
    (FOLDER / name).write_text(json.dumps(schema))
    return f"format = 'avro'\nschema_file = '{FOLDER / name}'\n"


def avro_cases():
    schema = record(
        "Reading", device="string", level=["null", "float"], n="long", on="boolean",
        state={"type": "enum", "name": "State", "symbols": ["IDLE", "RUN"]}, before="plant.State",
        at=logical("long", "timestamp-micros"), ms=["null", logical("long", "timestamp-millis")],
        local=logical("long", "local-timestamp-micros"), day=logical("int", "date"),
        clock=logical("int", "time-millis"), raw="bytes",
        price=logical("bytes", "decimal", precision=9, scale=3),
        tags={"type": "map", "values": "int"}, list={"type": "array", "items": "double"})
    value = dict(device="Malmö", level=0.1, n=-2**63, on=True, state="RUN", before="IDLE", at=AT,
                 ms=AT.replace(microsecond=0), local=AT.replace(tzinfo=None), day=AT.date(),
                 clock=datetime.time(9, 30), raw=b"\n\x1b", price=decimal.Decimal("-0.256"),
                 tags={"a": 1}, list=[1.5, -2])
    columns = ("binary_encoding = 'hex'\nschema = { device = 'string', level = 'double', "
               "n = 'bigint', on = 'boolean', state = 'string', before = 'string', "
               "at = 'timestamp', ms = 'timestamp', local = 'timestamp_ntz', day = 'date', "
               "clock = 'string', raw = 'binary', price = 'string', tags = 'map<string,int>', "
               "list = 'array<double>' }")
    row = dict(value, at=AT_US, ms=AT_US - 123456, local=AT_US, day=20530, clock="09:30:00",
               raw="Chs=", price="-0.256")
    keys = avro_keys("reading.avsc", schema) + columns
    one = datum(schema, value)
    case("an Avro datum", keys, one, [row])
    case("an Avro datum that is cut short", keys, one[:-1], bad="not Avro of this schema")
    case("an Avro datum of a longer schema", keys, one + b"\0", bad="not Avro of this schema")
    case("an Avro datum with no schema", "format = 'avro'\n" + columns, one, bad="schema_file")
    for codec in ("null", "deflate", "snappy", "zstandard"):
        whole = container(schema, [value] * 3, codec)
        case("an Avro container in " + codec, "format = 'avro'\n" + columns, whole, [row] * 3)
        case("an Avro container that is cut short", keys, whole[:-20], bad="cut short")
    case("another codec", keys, container(schema, [value], "bzip2"), bad="codec")
    case("an empty container", keys, container(schema, []))
    case("a proposal for a container", "", container(schema, [value]),
         [{"device": "Malmö", "n": -2**63, "at": AT_US, "raw": "Chs=", "price": -0.256}],
         from_sample=True)

    nulls = {"type": "array", "items": "null"}
    case("ten bytes that claim 2^60 values", avro_keys("nulls.avsc", nulls) + "schema.n = 'int'",
         datum("long", 2**60) + b"\0", bad="over 1000000 values")
    case("a string that claims 2^60 bytes", keys, datum("long", 2**60), bad="not Avro")
    wide = {"type": "array", "items": record("Wide", **{"n" * 250: "null"})}
    case("a few bytes that repeat a long name", "format = 'avro'\nschema.n = 'int'",
         container(wide, [[{}] * 400_000]), bad="32.0 MiB")
    case("a namespace that would be copied for each type", "format = 'avro'\nschema.n = 'int'",
         container(dict(record("R", n="int"), namespace="n" * 300), [{"n": 1}]), bad="255 bytes")
    chain = record("Link", next=["null", "plant.Link"])
    case("a datum nested 100,000 deep", avro_keys("chain.avsc", chain) + "schema.n = 'int'",
         b"\2" * 100_000 + b"\0", bad="nested")
    print(json.dumps({"kind": "no schema", "config": avro_keys("bad.avsc", {"type": "what"}),
                      "refusal_names": "not an Avro schema"}))


PROTO = """syntax = "proto3";
package plant;
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
enum State { IDLE = 0; RUN = 1; }
message Sample { sint32 n = 1; %s }
message Reading {
  string device = 1;
  float level = 2;
  optional double flow = 3;
  uint64 count = 4;
  State state = 5;
  bytes raw = 6;
  google.protobuf.Timestamp at = 7;
  google.protobuf.Int32Value rpm = 8;
  map<string, int32> tags = 9;
  repeated Sample samples = 10;
  repeated sint64 steps = 12;
  oneof mode { bool manual = 13; sfixed32 program = 14; }
  Sample last = 15;
  %s
}"""


def protoc(proto, flag, text=""):
    (FOLDER / "plant.proto").write_text(proto)
    return subprocess.run(["protoc", "-I", FOLDER, flag, FOLDER / "plant.proto"], check=True,
                          input=text.encode(), stdout=subprocess.PIPE).stdout


def protobuf_cases():
    proto = PROTO % (" ".join(f"double d{i} = {i};" for i in range(2, 100)), "")
    protoc(proto, f"--descriptor_set_out={FOLDER / 'plant.desc'}")
    file = f"format = 'protobuf'\ndescriptor_file = '{FOLDER / 'plant.desc'}'\n"
    keys = file + "message_type = 'Reading'\n"
    columns = ("schema = { device = 'string', level = 'double', flow = 'double', "
               "count = 'string', state = 'string', raw = 'binary', at = 'timestamp', "
               "rpm = 'int', tags = 'map<string,int>' }")

    def encode(text, schema=proto):
        return protoc(schema, "--encode=plant.Reading", text)

    full = encode(r"""device: "Malmö" level: 0.1 flow: 0 count: 18446744073709551615 state: RUN
        raw: "\n\x1b" at { seconds: 1773835200 nanos: 123456000 } rpm { value: 0 }
        tags { key: "a" value: 1 } samples { n: -1 } samples { n: 0 }""")
    case("a protobuf message", keys + columns, full,
         [dict(device="Malmö", level=0.1, flow=0, count="18446744073709551615", state="RUN",
               raw="Chs=", at=AT_US, rpm=0, tags={"a": 1})])
    case("a zero is not sent, and an optional field is absent",
         keys + "schema = { level = 'double', flow = 'double', state = 'string', rpm = 'int' }",
         encode('device: "a"'), [dict(level=0, state="IDLE")])
    case("records inside a message", keys + "records = '$.samples[*]'\nfields.device = '$.device'\n"
         "schema = { n = 'int', device = 'string' }", full,
         [dict(n=-1, device="Malmö"), dict(n=0, device="Malmö")])
    case("two messages that are joined are merged", keys + "fields.n = '$.last.n'\n"
         "fields.d = '$.last.d2'\nschema = { device = 'string', steps = 'array<bigint>', "
         "manual = 'boolean', program = 'int', n = 'int', d = 'double' }",
         encode('device: "a" steps: [-1, 2] program: -5 last { n: -3 }')
         + encode('device: "b" steps: 3 manual: false last { d2: 1.5 }'),
         [dict(device="b", steps=[-1, 2, 3], manual=False, n=-3, d=1.5)])
    newer = (PROTO % ("", "int32 battery = 11;")).replace("float level", "sint32 level")
    case("a field that is new, and one whose type has changed",
         keys + "schema = { device = 'string', level = 'double', more = 'binary' }\n"
         "fields.more = \"@['#11']\"", encode('device: "a" level: 2 battery: 3', newer),
         [dict(device="a", more="WAM=")])
    case("a message that is cut short", keys + columns, full[:-1], bad="plant.Reading")
    case("a message of another type", keys + columns, b"\xf8\x01\x01", bad="plant.Reading")
    case("small messages that are large in memory", keys + columns, b"\x52\0" * 100_000,
         bad="over 1000000 values")
    case("a proposal for a message", keys, encode('device: "a" count: 5 at { seconds: 60 }'),
         [dict(device="a", count=5, at=60_000_000)], from_sample=True,
         kept_config=file.split("\n")[1])
    for config, text in ((file, "plant.Sample, plant.Reading"), ("format = 'protobuf'", "missing"),
                         (file.replace("plant.desc", "plant.proto"), "--descriptor_set_out")):
        print(json.dumps({"kind": "no type", "config": config, "refusal_names": text}))


avro_cases()
protobuf_cases()
