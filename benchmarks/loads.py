"""Bounded loads for the drill: `python loads.py NAME SECONDS`. Each stops by itself."""

import http.client
import http.server
import multiprocessing
import os
import random
import socket
import sys
import tempfile
import threading
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

import psutil

MIB = 2**20
PEER_ADDRESS = "192.0.2.2"  # The far end of the drill's own veth pair.


def ticks(seconds: float, period: float = 0) -> Iterator[int]:
    start, count = time.monotonic(), 0
    while time.monotonic() - start < seconds:
        yield count
        count += 1
        if period:
            time.sleep(max(0, start + count * period - time.monotonic()))


def burn(seconds: float) -> None:
    noise = os.urandom(MIB // 16)
    for _ in ticks(seconds):
        zlib.compress(noise)


def cpu(seconds: float) -> None:
    """Keep half of the cores busy."""
    workers = max(1, (os.cpu_count() or 1) // 2)
    with multiprocessing.Pool(workers) as pool:
        pool.map(burn, [seconds] * workers)


def memory(seconds: float) -> None:
    """Take a quarter of the free memory over ten seconds, and hold it."""
    step = psutil.virtual_memory().available // 4 // 50
    held = []
    for count in ticks(seconds, 0.2):
        if count < 50:
            held.append(b"x" * step)


def disk(seconds: float) -> None:
    """Write 80 MiB a second, over the same 256 MiB."""
    block = os.urandom(8 * MIB)
    with tempfile.TemporaryFile(dir="/var/tmp") as file:
        for count in ticks(seconds, 0.1):
            os.pwrite(file.fileno(), block, count % 32 * len(block))
            os.fsync(file.fileno())


def network(seconds: float) -> None:
    """Send 28 MB a second to the peer."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for _ in ticks(seconds, 0.01):
            for _ in range(200):
                sender.sendto(bytes(1400), (PEER_ADDRESS, 9))


class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(zlib.compress(os.urandom(40_000)))

    def log_message(self, *_: object) -> None:
        pass


def periodic_jobs(seconds: float) -> None:
    """Each minute, 4 s of compression; every third minute, also 200 MiB held and 30 MiB written."""
    for count in ticks(seconds, 60):
        if count % 3 == 2:
            held = b"x" * (200 * MIB)
            with tempfile.TemporaryFile(dir="/var/tmp") as file:
                file.write(held[: 30 * MIB])
                os.fsync(file.fileno())
        burn(4)
        held = b""


def web(seconds: float) -> None:
    """A web server on loopback, visitors who come in bursts, and periodic jobs."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Page)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    threading.Thread(target=periodic_jobs, args=(seconds,), daemon=True).start()
    rng = random.Random(0)
    for _ in ticks(seconds):
        rate = min(rng.lognormvariate(3.5, 0.8), 250)
        for _ in ticks(rng.uniform(1, 8), 1 / rate):
            visit = http.client.HTTPConnection("127.0.0.1", server.server_port, timeout=10)
            visit.request("GET", "/")
            visit.getresponse().read()
            visit.close()


if __name__ == "__main__":
    name, duration = sys.argv[1:]
    Path("/proc/self/comm").write_text(f"load-{name}")
    {load.__name__: load for load in (cpu, memory, disk, network, web)}[name](float(duration))
