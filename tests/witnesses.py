"""What Chromium and Prometheus make of documents that an agent once served."""

import tempfile
from pathlib import Path

from agent.pages import STATIC
from agent.web.routes import Response, Route, page_routes
from agent.web.server import Server
from agent.web.settings import ServerSettings
from tests.alerting.shipped import CONFIGS
from tests.programs import chromium, prometheus, scraping, wait_until


def _serving(path, text, content_type):
    document = Route(lambda _: Response(text.encode(), content_type))
    routes = {**page_routes(str, str, STATIC), path: document}
    return Server(ServerSettings(listen="127.0.0.1:0"), routes)


def verdict_on_page(page):
    with _serving("/", page, "text/html; charset=utf-8") as server, chromium() as browser:
        browser.get(server.url)
        return wait_until(lambda: browser.find_element("id", "verdict").text, "the page")


def alert_text(metrics):
    """The summary and the description of the shipped alert, which may still be pending."""
    with _serving("/metrics", metrics, "text/plain") as agent, tempfile.TemporaryDirectory() as folder:
        config = scraping(hostsigma=[agent.url.partition("://")[2]])
        with prometheus(Path(folder), config | {"rule_files": [str(CONFIGS / "alerts.yml")]}) as server:
            alert, *_ = wait_until(
                lambda: [a for a in server.api("alerts")["alerts"] if "Anomaly" in a["labels"]["alertname"]],
                "the alert",
            )
    return "{summary}\n{description}".format_map(alert["annotations"])
