"""The fleet's page."""

from collections.abc import Mapping
from typing import Any

from htpy import Node, article, b, div, h2, li, p, section, span, table, td, th, tr, ul

from agent.fleet.hosts.page import census, stories, story_line
from agent.pages.clock import Clock
from agent.pages.document import served_page
from agent.pages.units import amount, counted, duration

NAME = "hostsigma fleet"
REFRESH_SECONDS = 5

Document = Mapping[str, Any]


def title_of(report: Document) -> str:
    return f"{_headline(report)[1]} · {NAME}"


def fleet_page(report: Document, zone: str | None = None) -> str:
    clock, verdicts = Clock(zone), report["verdicts"]
    tone, word, detail = _headline(report)
    outliers = [
        _outlier(host, report, clock) for host in report["hosts"] if host["flagged_since"] is not None
    ]
    others = [_host_row(host) for host in report["hosts"] if host["flagged_since"] is None]
    content = [
        section("#verdict", class_=["card", "verdict", tone])[
            div[p(".word", aria_live="polite")[word], p[detail], p(".faint")[f"From {report['prometheus']}"]]
        ],
        div("#problems")[
            not report["health"]["config_reloaded"]
            and p(".problem")["The last reload failed, so the earlier config is still in use."],
            not report["health"]["state_saved"]
            and p(".problem")[
                "The hosts' states cannot be saved, so a restart would fetch their history again."
            ],
        ],
        div(".columns")[
            section(".wide")[
                bool(verdicts) and stories(verdicts, report["time"], clock),
                h2["Peers ", span(".faint")["least like their peers first; a score above 1 is an outlier"]],
                div(".stack")[
                    outliers,
                    bool(others) and table("#hosts.card")[tr[th["Host"], th["Score"]], others],
                    not report["hosts"] and p(".card.faint")["None can be compared now."],
                ],
            ],
            section(".side")[_missing(report), h2["Groups"], div(".stack")[map(_group, report["groups"])]],
        ],
    ]
    when = report["last_success_time"]
    note = f"as of {clock.following(when, report['time'])}" if when else ""
    return served_page(NAME, title_of(report), content, note, refresh_seconds=REFRESH_SECONDS)


def _headline(report: Document) -> tuple[str, str, str]:
    groups = report["groups"]
    judged = sum(group["hosts"] for group in groups if group["form"] != "too small")
    flagged = sum(host["flagged_since"] is not None for host in report["hosts"])
    missing = sum(group["missing_hosts"] for group in groups)
    among = f"Among {counted(judged, 'host')}." + f" {missing:,} more stopped reporting." * bool(missing)
    if (verdicts := report["verdicts"]) and (status := report["status"]) not in ("starting", "blind"):
        return _by_verdicts(status, verdicts, flagged)
    return {
        "starting": ("warming_up", "Starting", "Reading the recent past from Prometheus."),
        "blind": ("stalled", "No usable answer", f"Flags stay as they were. {report['health']['error']}"),
        "too_small": ("warming_up", "Not judging", "No group has enough hosts to compare."),
        "anomaly": ("warning", counted(flagged, "outlier"), among),
        "normal": ("normal", "No outliers", among),
    }[report["status"]]


def _by_verdicts(status: str, verdicts: Document, outliers: int) -> tuple[str, str, str]:
    counts = verdicts["counts"]
    if status in ("warning", "critical"):
        return status, story_line(verdicts["stories"][0]), census(counts)
    tone, word = {
        "anomaly": ("warning", counted(outliers, "outlier")),
        "unknown": ("warning", f"{counted(counts.get('unknown', 0), 'host')} not reporting"),
        "learning": ("warming_up", "Learning from history"),
        "normal": ("normal", "No trouble"),
    }[status]
    return tone, word, census(counts)


def _outlier(host: Document, report: Document, clock: Clock) -> Node:
    score, now = host["score"], report["time"]
    differences = [
        li[
            f"{lead['feature']} ",
            b(".toned")[amount(lead["value"], lead["feature"])],
            " ",
            span(".faint")[f"peers {amount(lead['expected'], lead['feature'])}"],
        ]
        for lead in host["leads"]
    ]
    is_past = score is None or score <= 1
    return article(".card.incident.warning.outlier", data_key=f"{host['group']} {host['host']}")[
        div(".row")[b[host["host"]], span(".pill")["no data" if score is None else f"{score:.2f}"]],
        is_past and p[f"When it was last odd, at {clock.following(host['leads_time'], now)}:"],
        div(".why")[ul[differences]],
        p(".faint")[f"{host['group']} · flagged for at least {duration(now - host['flagged_since'])}"],
    ]


def _host_row(host: Document) -> Node:
    note = f" · {host['leads'][0]['feature']}, not yet for long" if host["leads"] else ""
    return tr[td[f"{host['host']} ", span(".faint")[host["group"] + note]], td[f"{host['score']:.2f}"]]


def _missing(report: Document) -> Node:
    if not (hosts := report["missing"]):
        return None
    unnamed = report["missing_count"] - len(hosts)
    items = [li[f"{host['host']} ", span(".faint")[host["group"]]] for host in hosts]
    return [
        h2["Missing ", span(".faint")["in recent answers, but not in the last"]],
        ul("#missing.card.listing")[items, unnamed > 0 and li(".faint")[f"and {unnamed:,} more"]],
    ]


def _group(group: Document) -> Node:
    how = "too small to judge" if group["form"] == "too small" else f"{group['form']} Gaussian"
    return article(".card")[
        div(".row")[b[group["name"]], span[counted(group["hosts"], "host")]],
        p(".faint")[how + f" · {group['missing_hosts']} missing" * bool(group["missing_hosts"])],
    ]
