"""Requests at random times and a steady mean rate. A customer who waits for an answer asks nothing else."""

import random
import socket
import threading
import time
from contextlib import suppress

CUSTOMERS, REQUESTS_PER_SECOND, SHARE_OF_ORDERS = 24, 8, 0.25


def shop() -> None:
    while True:
        time.sleep(random.expovariate(REQUESTS_PER_SECOND / CUSTOMERS))
        method = b"POST" if random.random() < SHARE_OF_ORDERS else b"GET"
        with suppress(OSError), socket.socket() as line:
            line.settimeout(20)
            line.connect(("192.0.2.1", 80))
            line.sendall(b"%b /%d HTTP/1.0\r\n\r\n" % (method, random.randrange(10**6)))
            while line.recv(65536):
                pass


for _ in range(CUSTOMERS):
    threading.Thread(target=shop).start()
