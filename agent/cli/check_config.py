import argparse
import sys
from pathlib import Path

from agent.errors import ConfigError, UserError
from agent.text import printable
from agent.web.settings import ServerSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "without it, the defaults are shown"
    parser.add_argument("file", type=Path, nargs="?", metavar="FILE", help=about)
    parser.add_argument("--quiet", "-q", action="store_true", help="print only errors and warnings")
    parser.add_argument("--strict", action="store_true", help="fail on a warning too")


def run(arguments: argparse.Namespace) -> int:
    from agent.config.advice import advice
    from agent.config.reader import has_section, load
    from agent.config.settings import Config
    from agent.config.writer import dump, feature_table
    from agent.features.featureset import FeatureSet
    from agent.fleet.queries import FleetQueries
    from agent.fleet.settings import FleetConfig
    from agent.sources.host.sampler import HostSampler

    config: Config | FleetConfig
    is_fleet = has_section(arguments.file, "fleet")
    config = load(arguments.file, FleetConfig) if is_fleet else load(arguments.file, Config)
    try:
        if isinstance(config, FleetConfig):
            features, settings = FleetQueries(config).features, config.as_for_one_host()
        else:
            # Only a sample tells which devices there are.
            columns = HostSampler(config.sampling).sample()[0]
            features, settings = FeatureSet(columns, config.features, config.derived), config
        warnings = [*advice(settings, features.columns), *_check_files(config.web)]
    except UserError as error:
        raise ConfigError(f"{arguments.file}: {error}") from None
    if not arguments.quiet:
        print(dump(config), feature_table(features.settings), sep="\n")
    for warning in warnings:
        print(printable(f"hostsigma: warning: {arguments.file}: {warning}"), file=sys.stderr)
    if warnings and arguments.strict:
        raise ConfigError(f"{arguments.file}: warnings count as errors under --strict")
    return 0


def _check_files(web: ServerSettings) -> list[str]:
    """Certificates and tokens are read as `run` would, unless only systemd can say where they are."""
    if not (web.tls_server_config or web.bearer_token_file):
        return []
    if "$CREDENTIALS_DIRECTORY" in repr(web).replace("{", ""):
        return ["the files under $CREDENTIALS_DIRECTORY were not checked, as only the service has them"]
    from agent.web.access import Access

    Access(web)
    return []
