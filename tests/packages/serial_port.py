"""A Modbus meter on a serial port of a booted box, which the packaged service must open."""
import fcntl
import os
import select
import struct

from harness import wait_for

UNLOCK_PTY, NUMBER_OF_PTY = 0x40045431, 0x80045430
SOURCE = """
[sources.{name}]
type = "modbus"
endpoint = "rtu://{port}?baud=9600&parity=none"
table = "main.ingest.{name}"
tags = {{ volts = {{ unit = 1, holding = 0, type = "uint16" }} }}
"""


def answer_to(request):
    """Every register holds 1234."""
    count = request[5]
    frame = request[:2] + bytes([2 * count]) + count * (1234).to_bytes(2, "big")
    crc = 0xFFFF
    for byte in frame:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return frame + crc.to_bytes(2, "little")


def expect_the_service_to_open_serial_ports(services, box, config):
    master = os.open(f"/proc/{box.enter[-1]}/root/dev/pts/ptmx", os.O_RDWR | os.O_NOCTTY)
    fcntl.ioctl(master, UNLOCK_PTY, bytes(4))
    port = f"/dev/pts/{struct.unpack('I', fcntl.ioctl(master, NUMBER_OF_PTY, bytes(4)))[0]}"
    # Until someone has the other end open, reading this one fails.
    other_end = os.open(f"/proc/{box.enter[-1]}/root{port}", os.O_RDWR | os.O_NOCTTY)
    # As udev leaves a real port.
    box.run("chown", "root:dialout", port)
    box.run("chmod", "660", port)
    good = (box.root / config).read_text()
    box.write(config, good + SOURCE.format(name="meter", port=port))
    services.emulator("sql", box.forebay("sql", "meter").stdout)
    box.run("systemctl", "restart", "forebay")

    def answered():
        if select.select([master], [], [], 0.1)[0]:
            os.write(master, answer_to(os.read(master, 64)[-8:]))
        return any(row.get("long_value") == 1234 for row in services.rows("meter"))
    wait_for("the meter's value", answered)
    box.write(config, good)
    box.run("systemctl", "restart", "forebay")
    os.close(other_end)
    os.close(master)
