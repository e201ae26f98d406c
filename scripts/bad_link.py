"""Forwards loopback connections over a link that has a rate, a delay and cuts.

On SIGUSR1 it prints how many bytes it has carried up and down.
"""

import argparse
import asyncio
import signal
import socket
import time

PACKET_BYTES = 1400


class Direction:
    """One way of the link. All connections share its rate."""

    def __init__(self, kilobits: float, delay: float) -> None:
        self.seconds_per_byte = 8 / (kilobits * 1000)
        self.delay = delay
        self.free_at = 0.0
        self.carried = 0

    async def carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        at_once = max(PACKET_BYTES, int(0.01 / self.seconds_per_byte))
        while data := await reader.read(at_once):
            self.carried += len(data)
            now = time.monotonic()
            self.free_at = max(self.free_at, now) + len(data) * self.seconds_per_byte
            asyncio.get_running_loop().call_at(self.free_at + self.delay, writer.write, data)
            # It reads a little ahead, so that the link is never idle for its own sake.
            await asyncio.sleep(self.free_at - now - 0.05)
        await asyncio.sleep(self.delay + 0.1)


async def serve(options: argparse.Namespace) -> None:
    up, down = (Direction(options.kilobits, options.round_trip / 2) for _ in range(2))

    async def connect(near_reader: asyncio.StreamReader, near_writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", options.target)
        ended, running = await asyncio.wait(
            [asyncio.create_task(up.carry(near_reader, far_writer)),
             asyncio.create_task(down.carry(far_reader, near_writer))],
            timeout=options.cut_after, return_when=asyncio.FIRST_COMPLETED)
        for task in running:
            task.cancel()
        near_writer.transport.abort()
        far_writer.transport.abort()
        if not ended:
            print("cut", flush=True)

    asyncio.get_running_loop().add_signal_handler(
        signal.SIGUSR1, lambda: print("carried", up.carried, down.carried, flush=True))
    server = await asyncio.start_server(connect, "127.0.0.1", options.port, family=socket.AF_INET)
    print("ready", flush=True)
    await server.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int, help="to listen on")
    parser.add_argument("target", type=int, help="the port to forward to")
    parser.add_argument("--kilobits", type=float, default=1e6, help="a second, each way")
    parser.add_argument("--round-trip", type=float, default=0, help="in seconds")
    parser.add_argument("--cut-after", type=float, help="seconds that each connection lasts")
    # Ctrl-C then ends it with no traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(serve(parser.parse_args()))


if __name__ == "__main__":
    main()
