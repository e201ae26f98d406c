"""What the benchmark runs, and the ratios that it draws from one run."""
from dataclasses import dataclass, field
from typing import Any

from harness import HUB_SOURCE

TYPED = HUB_SOURCE + """\
columns = { identity = true }
schema = { event_id = "string", device = "string", time = "timestamp", reading = "double", \
sensors = "array<struct<name: string, value: double, unit: string>>" }
"""
QUEUE = """\
type = "queue"
queue_name = "jobs"
connection_string = "${QUEUE_CONNECTION_STRING}"
"""
HTTP = 'type = "http"\nlisten = "127.0.0.1:PORT"\n'
TRUST = 'ca_file = "certificate.pem"\n'
CAP_BYTES_PER_SECOND = 2_000_000


@dataclass
class Flow:
    name: str
    # "live" starts on a full source; "backlog" fills the log offline, then drains it from a cold
    # cache; "paced" gets 1,000 events a second.
    kind: str = "live"
    source: str = HUB_SOURCE
    databricks: str = ""
    share: float = 1  # of the events asked for
    event_bytes: int = 1024
    partitions: int = 8
    random: bool = False
    tls: bool = False
    baseline: bool = False
    zerobus: dict[str, Any] = field(default_factory=dict)


FLOWS = [
    Flow("baseline", baseline=True, share=0.5),
    Flow("relay"),
    Flow("backlog", "backlog", share=0.5),
    Flow("backlog x10", "backlog", share=5),
    Flow("100 B events", event_bytes=100, share=2),
    Flow("100 KB events", event_bytes=100_000, share=0.01),
    Flow("incompressible", random=True, share=0.5),
    Flow("1 partition", partitions=1),
    Flow("32 partitions", partitions=32),
    Flow("TLS", source=HUB_SOURCE + TRUST, databricks=TRUST, tls=True),
    Flow("150 ms acks", zerobus={"ack_delay_ms": 150}),
    Flow("2 streams", source=HUB_SOURCE + "streams = 2\n"),
    Flow("typed rows", source=TYPED, share=0.5),
    Flow("protobuf rows", source=TYPED + 'record_type = "protobuf"\n', share=0.125),
    Flow("Arrow rows", source=HUB_SOURCE + 'record_type = "arrow"\n', share=0.25),
    Flow("queue, 20 ms away", source=QUEUE, share=0.02),
    Flow("HTTP, 500 a request", source=HTTP, share=0.5),
    Flow("max_bandwidth", databricks=f"max_bandwidth = {CAP_BYTES_PER_SECOND}", share=0.01),
    Flow("baseline at 1,000/s", "paced", baseline=True),
    Flow("relay at 1,000/s", "paced"),
    Flow("the same, 5 ms polls", "paced", HUB_SOURCE + "poll_timeout_ms = 5\n"),
]

# What, the figure, of which row, against which.
RATIOS = [
    ("CPU per event against the baseline", "cpu_us", "relay", "baseline"),
    ("The same at 1,000 events a second", "cpu_us", "relay at 1,000/s", "baseline at 1,000/s"),
    ("And with 5 ms polls", "cpu_us", "the same, 5 ms polls", "baseline at 1,000/s"),
    ("Throughput against the baseline", "events_per_second", "relay", "baseline"),
    ("Throughput with 150 ms acks", "events_per_second", "150 ms acks", "relay"),
    ("Typed rows' CPU against raw rows'", "cpu_us", "typed rows", "relay"),
    ("Protobuf rows' CPU against raw rows'", "cpu_us", "protobuf rows", "relay"),
    ("Arrow rows' CPU against JSON rows'", "cpu_us", "Arrow rows", "relay"),
    ("CPU with 32 partitions against 8", "cpu_us", "32 partitions", "relay"),
    ("CPU to fill ten times the backlog", "cpu_us", "backlog x10: fill", "backlog: fill"),
    ("CPU to drain it", "cpu_us", "backlog x10: drain", "backlog: drain"),
]
