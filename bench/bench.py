"""Measures the relay beside a baseline on Microsoft's JavaScript SDK, in one run."""
import argparse
import os
import sys

import bounds
import broker
import control
import files
import gateway
import modbus
import mqtt
import opcua
import packets
import reducing
import routes
import sources
import strain
import wire
from flows import CAP_BYTES_PER_SECOND, FLOWS, RATIOS
from harness import PROGRAMS, Failure
from measure import Figures, measure

ROW = "{:21}{:>10}{:>8}{:>9}{:>9}{:>8}{:>12}{:>13}"


def print_row(name: str, figures: Figures) -> None:
    print(ROW.format(
        name, f"{figures.events_per_second:.0f}", f"{figures.cpu_us:.1f}",
        f"{figures.peak_megabytes:.0f}", f"{figures.written:.2f}",
        "-" if figures.stored is None else f"{figures.stored:.2f}",
        "{}/{}".format(*figures.latency_ms) if figures.latency_ms else "-",
        f"{figures.emulator_us:.1f}"), flush=True)


def report(events: int, only: list[str]) -> None:
    print("JSON events of 1 KB over 8 partitions, with fsync and default settings, unless named.\n"
          "CPU is for each event; written and stored are for each byte of payload.")
    print(ROW.format("", "events/s", "CPU us", "peak MB", "written", "stored", "p50/p99 ms",
                     "emulator us"))
    rows: dict[str, Figures] = {}
    for flow in FLOWS:
        if only and flow.name not in only:
            continue
        for name, figures in measure(flow, events).items():
            rows[name] = figures
            print_row(name, figures)
    print("Every event arrived once.\n")
    for what, figure, row, against in RATIOS:
        if row in rows and against in rows:
            print(f"{what}: {getattr(rows[row], figure) / getattr(rows[against], figure):.2f}")
    if "max_bandwidth" in rows:
        print("Bytes a second against max_bandwidth: "
              f"{rows['max_bandwidth'].row_bytes_per_second / CAP_BYTES_PER_SECOND:.2f}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--events", type=int, default=800_000)
    parser.add_argument("--only", metavar="NAME", nargs="+", default=[],
                        choices=[flow.name for flow in FLOWS], help="just these flows")
    parser.add_argument("--stages", action="store_true", help="instead: each stage alone")
    parser.add_argument("--bounds", action="store_true",
                        help="instead: memory, descriptors and start-up under a large backlog")
    parser.add_argument("--gigabytes", type=float, default=10, help="of that backlog's events")
    parser.add_argument("--cycles", type=int, default=200_000, help="single-event ack cycles")
    parser.add_argument("--gateway", action="store_true",
                        help="instead: flash wear, one huge event, and a long history")
    parser.add_argument("--seconds", type=int, default=120,
                        help="of each trickle, and of each count of packets")
    parser.add_argument("--strain", action="store_true",
                        help="instead: a thin link, a huge hub, bad rows, and many senders")
    parser.add_argument("--routes", action="store_true",
                        help="instead: one large event, and many small ones, through 16 routes")
    parser.add_argument("--mqtt", action="store_true", help="instead: beside mosquitto_sub")
    parser.add_argument("--broker", action="store_true",
                        help="instead: the relay as an MQTT broker, beside Mosquitto")
    parser.add_argument("--opcua", action="store_true",
                        help="instead: 10,000 OPC UA tags every second, beside node-opcua")
    parser.add_argument("--modbus", action="store_true",
                        help="instead: 1,000 Modbus tags every second")
    parser.add_argument("--files", action="store_true",
                        help="instead: a large CSV, a 5 GB one, and 10,000 quiet files")
    parser.add_argument("--sources", action="store_true",
                        help="instead: many sources, and the cost of one answer")
    parser.add_argument("--wire", action="store_true", help="instead: bytes on the link")
    parser.add_argument("--speed", type=int, default=60,
                        help="with --wire: how many times faster the pump station's six hours pass")
    parser.add_argument("--idle", type=int, metavar="MINUTES",
                        help="instead: bytes on the link with no events")
    arguments = parser.parse_args()
    try:
        if arguments.stages:
            os.execv(PROGRAMS / "stages", ["stages"])
        elif arguments.gateway:
            gateway.report(arguments.seconds)
        elif arguments.strain:
            strain.report()
        elif arguments.sources:
            sources.report()
        elif arguments.routes:
            routes.report(arguments.events // 4)
        elif arguments.wire:
            packets.prepare_loopback()
            wire.report()
            packets.report(arguments.seconds)
            reducing.pump_station(360, arguments.speed)
            control.report()
            reducing.cpu()
        elif arguments.idle:
            wire.idle(arguments.idle)
        elif arguments.mqtt:
            mqtt.report()
        elif arguments.broker:
            broker.report()
        elif arguments.opcua:
            opcua.report()
        elif arguments.modbus:
            modbus.report()
        elif arguments.files:
            files.report()
        elif arguments.bounds:
            bounds.report(arguments.gigabytes, arguments.cycles)
        else:
            report(arguments.events, arguments.only)
    except Failure as error:
        print(f"The benchmark failed: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
