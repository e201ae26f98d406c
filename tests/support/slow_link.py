"""slow_link.py PORT TARGET_PORT ONE_WAY_SECONDS LIFETIME_SECONDS

Forwards loopback connections with a delay, and breaks each when its time is up.
"""

import asyncio
import sys

PORT, TARGET = map(int, sys.argv[1:3])
DELAY, LIFETIME = map(float, sys.argv[3:5])


async def forward(reader, writer):
    while data := await reader.read(1 << 16):
        asyncio.get_running_loop().call_later(DELAY, writer.write, data)
    await asyncio.sleep(DELAY)


async def serve(near_reader, near_writer):
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", TARGET)
    directions = [asyncio.create_task(forward(near_reader, far_writer)),
                  asyncio.create_task(forward(far_reader, near_writer))]
    ended, _ = await asyncio.wait(directions, timeout=LIFETIME, return_when=asyncio.FIRST_COMPLETED)
    near_writer.transport.abort()
    far_writer.transport.abort()
    if not ended:
        print("broke", flush=True)


async def main():
    await (await asyncio.start_server(serve, "127.0.0.1", PORT)).serve_forever()


asyncio.run(main())
