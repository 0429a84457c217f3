"""hostsigma inspect"""

import argparse
import json
from pathlib import Path

from agent.cli.history_options import add_input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    parser.add_argument("--report", type=Path, metavar="F.html", help="also draw the histograms on a page")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def run(arguments: argparse.Namespace) -> int:
    from agent.cli.history_inputs import Inputs
    from agent.config.settings import Config
    from agent.config.writer import dump
    from agent.features.featureset import FeatureSet
    from agent.offline.inspect.histograms import as_json, as_lines
    from agent.offline.inspect.page import inspection_page
    from agent.offline.inspect.shapes import profiles
    from agent.store.files import replacing

    inputs = Inputs(arguments)
    history = inputs.history()
    features = FeatureSet(history.names, inputs.config.features, inputs.config.derived)
    found, sampled = profiles(history, features)
    changes = {
        profile.name: best.settings
        for profile in found
        if (best := profile.recommended)
        and any(
            value not in (None, getattr(features.settings[profile.name], key))
            for key, value in vars(best.settings).items()
        )
    }
    config = dump(Config(features=changes), unless_as_in=Config()) if changes else ""
    summary = f"{len(history):,} rows of {len(found):,} feature(s)"
    summary += f"; the shapes are those of {sampled:,} rows drawn at random" * (sampled < len(history))
    advice = f"# For the config:\n{config.rstrip()}" if config else "No transform needs changing."
    if arguments.report:
        with replacing(arguments.report) as file:
            file.write(inspection_page(history.source, summary, advice, found).encode())
    if arguments.json:
        described = {profile.name: as_json(profile) for profile in found}
        print(json.dumps({"rows": len(history), "features": described, "config": config}, indent=2))
    else:
        print(summary, "", *as_lines(found), advice, sep="\n")
    return 0
