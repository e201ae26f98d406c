"""A device on paho-mqtt. It publishes numbered messages until STOP_FILE exists, waits until all are
acknowledged, and prints how many there were.

Usage: paho_device.py PORT VERSION QOS STOP_FILE
"""
import os
import sys
import threading
import time

from paho.mqtt import client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

port, version, qos, stop_file = int(sys.argv[1]), sys.argv[2], int(sys.argv[3]), sys.argv[4]
name = f"paho-{version}-{qos}"
WINDOW = 10
room = threading.Semaphore(WINDOW)
if version == "5":
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, name, protocol=mqtt.MQTTv5)
    lasting = Properties(PacketTypes.CONNECT)
    lasting.SessionExpiryInterval = 3600
    client.connect_async("127.0.0.1", port, clean_start=False, properties=lasting)
else:
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, name, clean_session=False)
    client.connect_async("127.0.0.1", port)
client.on_publish = lambda *_: room.release()
client.reconnect_delay_set(0.02, 0.02)
client.loop_start()

sent = 0
while not os.path.exists(stop_file):
    if client.is_connected() and room.acquire(timeout=0.05):
        client.publish(f"plant/{name}", str(sent), qos)
        sent += 1
    time.sleep(0.004)
for _ in range(WINDOW):
    room.acquire()
print(f"sent {sent}")
