"""The options of every command that reads history. Light, so that --help is instant."""

import argparse
import math
from pathlib import Path

from agent.durations import parse_duration

TIME_FORMATS = ("day-first", "month-first", "excel", "s", "ms", "us", "ns")


def add_input(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    about = "CSV or TSV, also gzipped; a saved query_range reply; - for standard input; or a Prometheus's URL"
    parser.add_argument("input", metavar="INPUT", nargs="?" if optional else None, help=about)
    add_reading(parser, "7d", "picks the preset's host: 'instance=\"web1:9100\"'")


def add_reading(parser: argparse.ArgumentParser, usual_span: str, about_selector: str) -> None:
    """`usual_span` is how much is read from a Prometheus, unless --start says."""
    parser.add_argument("--config", type=Path, metavar="F")
    parser.set_defaults(usual_span=parse_duration(usual_span))

    add = parser.add_argument_group("reading").add_argument
    about = f"a time, or how long ago, such as 30d (from Prometheus: {usual_span})"
    add("--start", metavar="TIME", help=about)
    add("--end", metavar="TIME", help="the last time to read")
    about = "default: that of the first rows (from Prometheus: 1m)"
    add("--step", type=_duration, metavar="DURATION", help=about)
    add("--timezone", metavar="ZONE", help="default: the config's, else TZ")
    add("--time-column", metavar="NAME", help="'none' reads the rows as independent of each other")
    about = f"{', '.join(TIME_FORMATS)}, or as for strptime"
    add("--time-format", type=_time_format, metavar="FORM", help=about)
    add("--decimal", choices=("point", "comma"), help="the decimal mark, where the file leaves it open")
    add("--label-column", metavar="NAME", help="1 marks an anomaly (default: a column named like 'label')")
    about = "leave these columns out; may be repeated"
    add("--ignore", action="append", default=[], metavar="GLOB", help=about)
    add("--host", metavar="NAME", help="the one to read, of a table with several")
    add("--host-column", metavar="NAME", help="default: one named like 'host', 'server' or 'instance'")
    about = "says which series a row belongs to; may be repeated (default: found from the times)"
    add("--series-column", action="append", default=[], metavar="NAME", help=about)

    add = parser.add_argument_group("reading from Prometheus").add_argument
    about = "default: node_exporter, unless there is a --query"
    add("--preset", choices=("node_exporter", "hostsigma"), help=about)
    add("--selector", default="", metavar="MATCHERS", help=about_selector)
    add("--query", action="append", default=[], metavar="[NAME=]PROMQL", help="a feature; may be repeated")
    about = "of the preset (default: the step, and for node_exporter at least 2m)"
    add("--rate-window", type=_duration, metavar="DURATION", help=about)
    add("--bearer-token-file", type=Path, metavar="F")
    add("--username", metavar="NAME")
    add("--password-file", type=Path, metavar="F")
    about = "such as 'X-Scope-OrgID: team'; may be repeated"
    add(
        "--header",
        action="append",
        default=[],
        dest="headers",
        type=_header,
        metavar="NAME:VALUE",
        help=about,
    )
    add("--ca-file", type=Path, metavar="F")
    add("--timeout", type=_duration, default=60.0, metavar="DURATION", help="for each request (default: 1m)")


def add_labels(parser: argparse.ArgumentParser) -> None:
    about = "a CSV of incidents, with columns start and end"
    parser.add_argument("--labels", type=Path, metavar="F", help=about)
    parser.add_argument("--labelled-from", metavar="TIME", help="earlier rows are learned, but not scored")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def add_starting_point(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--initial-state", type=Path, metavar="F", help="start from what --save-state wrote")
    parser.add_argument("--train", type=Path, metavar="F", help="first learn this file's normal rows")
    about = "learn nothing more (the default for independent rows with a state or --train)"
    parser.add_argument("--frozen", action="store_true", help=about)


def positive_number(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} must be above 0")
    return float(text)


def _duration(text: str) -> float:
    try:
        if (seconds := parse_duration(text)) >= 0.001:
            return seconds
        raise ValueError("too short: it must be at least 1ms")
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is {error}") from None


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise argparse.ArgumentTypeError("give a name, a colon and a value, as in 'X-Scope-OrgID: team'")
    return name.strip(), value.strip()


def _time_format(text: str) -> str:
    if text not in TIME_FORMATS and "%" not in text:
        raise argparse.ArgumentTypeError(
            f"give one of {', '.join(TIME_FORMATS)}, or a format such as %d/%m/%Y"
        )
    return text
