import argparse
import sys

from agent.cli.status import add_state_dir
from agent.durations import format_duration, parse_duration
from agent.errors import UserError
from agent.runtime.control import call
from agent.schema import DAY
from agent.text import local_time

LONGEST = 30 * DAY  # A slip of the unit must not silence a host for good.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "such as 30m or 2h; `off` ends it now"
    parser.add_argument("duration", nargs="+", metavar="DURATION", help=about)
    add_state_dir(parser)


def run(arguments: argparse.Namespace) -> int:
    text = " ".join(arguments.duration)
    try:
        seconds = 0 if text.lower() == "off" else parse_duration(text)
    except ValueError as error:
        raise UserError(f"{text!r} is {error}, nor `off`") from None
    if seconds > LONGEST:
        raise UserError(f"maintenance may last {format_duration(LONGEST)} at most")
    reply = call(arguments.state_dir, "maintenance", seconds=seconds)
    if reply["end"]:
        print(f"Verdicts and learning are paused until {local_time(reply['end'])}.")
        print("Only memory or a disk that is about to run out still pages.")
    else:
        print("Verdicts and learning are running.")
    if "warning" in reply:
        print(f"hostsigma: warning: {reply['warning']}", file=sys.stderr)
    return 0
