"""The dashboard's queries, run as Grafana would run them."""

import json
import re
import time

from tests.alerting.shipped import ROOT

DASHBOARD = ROOT / "configs/grafana/hostsigma.json"


def empty_queries(server):
    """Those that find no series. A query that Prometheus refuses raises an error."""
    dashboard, now = json.loads(DASHBOARD.read_text()), time.time()
    values = {"__range": "1m", "__rate_interval": "1m"}

    def filled(text):
        return re.sub(r"\$(\w+)", lambda match: values[match[1]], text)

    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            choices = server.api(f"label/{label}/values", **{"match[]": filled(series)})
            values[variable["name"]] = "|".join(choices) if variable["multi"] else choices[0]

    def answer(target):
        if target.get("instant"):
            return server.query(filled(target["expr"]))
        return server.api("query_range", query=filled(target["expr"]), start=now - 60, end=now, step=1)[
            "result"
        ]

    targets = [target for panel in dashboard["panels"] for target in panel.get("targets", ())]
    return [target["expr"] for target in targets + dashboard["annotations"]["list"] if not answer(target)]
