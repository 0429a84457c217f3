"""The shipped Prometheus and Alertmanager files, made quick enough for a test."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
CONFIGS = ROOT / "configs/prometheus"


def shipped(name):
    return yaml.safe_load((CONFIGS / name).read_text())


@contextmanager
def webhook():
    """The Alertmanager example with short waits, and the list that the messages it sends are added to."""
    messages = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        config = shipped("alertmanager.yml")
        config["route"] |= {"group_wait": "1s", "group_interval": "1s"}
        for receiver in config["receivers"]:
            receiver["webhook_configs"][0]["url"] = f"http://127.0.0.1:{server.server_port}/"
        try:
            yield config, messages
        finally:
            server.shutdown()
