"""An OPC UA server of asyncua's, which recovers badly. Arguments: its port, and a file.

Its tag Count0 goes up by one every 20 ms. On SIGUSR1 it stops, and writes the count to the file.
"""
import asyncio
import signal
import sys
from pathlib import Path

from asyncua import Server, ua


async def main():
    server = Server()
    await server.init()
    server.set_endpoint(f"opc.tcp://127.0.0.1:{sys.argv[1]}")
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    space = await server.register_namespace("urn:press")
    node = await server.nodes.objects.add_variable(ua.NodeId("Count0", space), "Count0", 0)
    frozen = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, frozen.set)
    async with server:
        print("ready", flush=True)
        count = 0
        while not frozen.is_set():
            count += 1
            await node.write_value(count)
            await asyncio.sleep(0.02)
        Path(sys.argv[2]).write_text(str(count))
        await asyncio.Event().wait()


asyncio.run(main())
