"""Joins standard input and output to the guest's socket, for providers whose only way in is to run a command."""

import os
import socket
import sys
import time
from contextlib import suppress
from threading import Thread


def copy(source: int, target: int) -> None:
    with suppress(OSError), open(target, "wb", closefd=False) as output:
        while data := os.read(source, 1 << 16):
            output.write(data)
            output.flush()
    os._exit(0)


if __name__ == "__main__":
    connection, deadline = socket.socket(socket.AF_UNIX), time.monotonic() + 30
    while connection.connect_ex(f"\0{sys.argv[1]}") and time.monotonic() < deadline:  # the guest may still be starting
        time.sleep(0.02)
    Thread(target=copy, args=(0, connection.fileno())).start()
    copy(connection.fileno(), 1)
