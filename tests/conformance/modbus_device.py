"""Modbus units served by pymodbus.

    modbus_device.py tcp|rtu+tcp PORT MISCHIEF_FILE
    modbus_device.py rtu LINK MISCHIEF_FILE        LINK becomes a link to a pseudo-terminal
    modbus_device.py meters PORT                   20 units of 50 noisy floats, for the benchmark

While MISCHIEF_FILE says late, cut or corrupt, that is done to every fourth answer.
"""
import asyncio
import os
import random
import socket
import sys
import tty
from pathlib import Path

from pymodbus import FramerType
from pymodbus.client import ModbusTcpClient
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

TYPES = ModbusTcpClient.DATATYPE


def encoded(address, value, kind, words="big"):
    registers = ModbusTcpClient.convert_to_registers(value, kind, word_order=words)
    return SimData(address, values=registers, datatype=DataType.REGISTERS)


def unit(number):
    holding = [encoded(0, 230.1, TYPES.FLOAT32), encoded(2, -123, TYPES.INT16),
               encoded(3, 2**53 + 1, TYPES.INT64), encoded(7, "PUMP-7", TYPES.STRING),
               encoded(10, 49.98, TYPES.FLOAT32, "little"), encoded(12, 0b100, TYPES.UINT16)]
    holding += [encoded(at, number * 1000 + at, TYPES.UINT32) for at in (100, 110, 120)]
    bits = [SimData(0, values=[True, False] * 8, datatype=DataType.BITS)]
    inputs = [SimData(0, values=[False, True] * 8, datatype=DataType.BITS)]
    return SimDevice(number, (bits, inputs, holding, [encoded(0, 2**64 - 1, TYPES.UINT64)]))


def meter(number):
    """Every bit of each float's fraction changes, which is the worst case for compression."""
    async def measure(_function, _start, _address, _count, registers, _written):
        values = [random.gauss(10.0 * (1 + at), 0.1 * (1 + at)) for at in range(50)]
        registers[:100] = ModbusTcpClient.convert_to_registers(values, TYPES.FLOAT32)

    return SimDevice(number, [SimData(0, count=100, datatype=DataType.REGISTERS)], action=measure)


class Meddler:
    """Passes bytes between the relay's descriptor and the server's."""

    def __init__(self, near, far, orders):
        self.near, self.far, self.orders = near, far, orders
        self.answers = 0
        self.held = b""
        self.loop = asyncio.get_running_loop()
        self.loop.add_reader(near, self.on_request)
        self.loop.add_reader(far, self.on_answer)

    def on_request(self):
        try:
            request = os.read(self.near, 4096)
            # A late answer comes at the worst moment: just as the next one is awaited.
            os.write(self.near, self.held)
        except OSError:
            request = b""
        self.held = b""
        os.write(self.far, request)
        if not request:
            for end in (self.near, self.far):
                self.loop.remove_reader(end)
                os.close(end)

    def on_answer(self):
        answer = bytearray(os.read(self.far, 4096))
        self.answers += 1
        order = self.orders.read_text() if self.answers % 4 == 0 and self.orders.exists() else ""
        if order == "late":
            self.held, answer = bytes(answer), b""
        elif order == "cut":
            answer = answer[:-2]
        elif order == "corrupt":
            answer[min(6, len(answer) - 1)] ^= 0x10
        os.write(self.near, answer)


def terminal():
    master, slave = os.openpty()
    tty.setraw(slave)
    return master, os.ttyname(slave)


async def serve(link, place, orders=""):
    units = [unit(1), unit(2)]
    if link == "meters":
        meters = [meter(number) for number in range(1, 21)]
        server = ModbusTcpServer(meters, address=("127.0.0.1", int(place)))
        await server.serve_forever(background=True)
    elif link == "rtu":
        (near, relays), (far, servers) = terminal(), terminal()
        server = ModbusSerialServer(units, port=servers, baudrate=115200,
                                    ignore_missing_devices=True)
        await server.serve_forever(background=True)
        Meddler(near, far, Path(orders))
        os.symlink(relays, place)
    else:
        server = ModbusTcpServer(units, address=("127.0.0.1", 0), ignore_missing_devices=True,
                                 framer=FramerType.SOCKET if link == "tcp" else FramerType.RTU)
        await server.serve_forever(background=True)
        inner = server.transport.sockets[0].getsockname()
        listener = socket.create_server(("127.0.0.1", int(place)))

        def accept():
            print("accepted", flush=True)
            Meddler(listener.accept()[0].detach(), socket.create_connection(inner).detach(),
                    Path(orders))

        asyncio.get_running_loop().add_reader(listener, accept)
    print("ready", flush=True)
    await asyncio.Event().wait()


asyncio.run(serve(*sys.argv[1:]))
