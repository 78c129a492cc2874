"""Runs a route's command, delays what goes to it, and logs each direction: `tap.py LOG SECONDS COMMAND...`

While the file LOG.fault exists, it answers a request itself, with the fault that the file names.
"""

import os
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

log, delay, *command = sys.argv[1:]
fault, notes = Path(f"{log}.fault"), os.open(log, os.O_CREAT | os.O_WRONLY | os.O_APPEND)
child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def send(stream, data):
    stream.write(data)
    stream.flush()


def outwards():
    while data := os.read(0, 2**16):
        while fault.exists():
            size = 2**30 if fault.read_text() == "oversized frame" else 2**16
            send(sys.stdout.buffer, data[:4] + struct.pack(">BI", 0, size) + bytes(2**16))
        os.write(notes, b">")
        time.sleep(float(delay))
        send(child.stdin, data)
    child.stdin.close()


threading.Thread(target=outwards, daemon=True).start()
while data := child.stdout.read1():
    os.write(notes, b"<")
    send(sys.stdout.buffer, data)
os._exit(0)
