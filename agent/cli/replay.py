"""hostsigma replay"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="CSV, also gzipped; - is standard input")
    parser.add_argument("--config", type=Path, metavar="F")
    parser.add_argument("--output", type=Path, metavar="F", help="write each sample's verdict as CSV")
    parser.add_argument("--step", metavar="DURATION")


def run(arguments: argparse.Namespace) -> int:
    import os

    from agent.config.durations import parse_duration
    from agent.config.reader import load
    from agent.config.settings import Config
    from agent.offline.loading import read_file
    from agent.offline.output import VerdictWriter
    from agent.pipeline import Pipeline
    from agent.sources.table.reader import TableOptions

    config = load(arguments.config, Config)
    step = parse_duration(arguments.step) if arguments.step else None
    history = read_file(arguments.input, TableOptions(timezone=config.timezone), step)
    pipeline = Pipeline(config, history.step)
    with (arguments.output or Path(os.devnull)).open("w", encoding="utf-8") as file:
        writer = VerdictWriter(file, config.rules.enabled())
        for frame in history.frames():
            writer.add(pipeline.process(frame))
    return 0
