"""Turn the options of `history_options` into settings, histories, labels and a pipeline."""

import argparse
import math
import re
import time
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

from agent.cli.outputs import check_outputs
from agent.config.reader import load
from agent.config.settings import Config
from agent.durations import parse_duration
from agent.errors import UserError
from agent.offline.inputs.history import History
from agent.offline.inputs.labels import Truth, read_spans, truth_of
from agent.offline.inputs.loading import Reading, read_file, read_server
from agent.offline.training import begin, check_features, fitting, initial_state, train, with_frozen
from agent.offline.tune.splitting import Part, Parts, split
from agent.pipeline import Pipeline
from agent.schema import MINUTE, WEEK, SettingError
from agent.sources.table.reader import TableOptions
from agent.sources.table.times import TimeError, TimeReader


class Inputs:
    def __init__(self, arguments: argparse.Namespace) -> None:
        check_outputs(arguments)
        self.arguments, self.config = arguments, load(arguments.config, Config)
        try:
            self.config = replace(self.config, timezone=arguments.timezone or self.config.timezone)
        except SettingError as error:
            raise UserError(f"--timezone: {arguments.timezone!r} is {error}") from None
        self.table = TableOptions(
            arguments.time_column,
            arguments.time_format,
            self.config.timezone,
            arguments.decimal,
            arguments.label_column,
            tuple(arguments.ignore),
        )
        labels = getattr(arguments, "labels", None)
        self.spans = read_spans(labels, self.table) if labels else None

    def history(self) -> History:
        """INPUT, between --start and --end."""
        arguments = self.arguments
        reading = Reading(
            self.table, arguments.step, self._time("start", -math.inf), self._time("end", math.inf)
        )
        if reading.start > reading.end:
            raise UserError("--start is after --end")
        if re.match(r"https?://", arguments.input, re.I):
            return self._from_prometheus(reading)
        if arguments.query or arguments.preset or arguments.selector:
            raise UserError(
                "--query, --preset and --selector need a Prometheus as INPUT, as in http://HOST:9090"
            )
        return read_file(Path(arguments.input), reading)

    def part(self, path: Path, labelled: bool = True) -> Part:
        """A file that goes with INPUT. One for training need not have the column of labels."""
        table = self.table if labelled else replace(self.table, needs_label_column=False)
        history = read_file(path, Reading(table, self.arguments.step))
        return Part(history, self.truth(history))

    def parts(self) -> Parts:
        """For `tune`. Beside one of --train and --validation, INPUT is the other."""
        arguments = self.arguments
        given = [arguments.input, arguments.train, arguments.validation]
        is_split = arguments.input and not (arguments.train or arguments.validation or arguments.test)
        if not is_split and sum(map(bool, given)) != 2:
            raise UserError("give INPUT to be split, or the parts: --train F --validation F [--test F]")
        history = self.history() if arguments.input else None
        whole = [Part(history, self.truth(history))] if history else []
        if is_split:
            return split(whole[0], arguments.seed)
        training = self.part(arguments.train, labelled=False) if arguments.train else whole[0]
        validation = self.part(arguments.validation) if arguments.validation else whole[0]
        test = self.part(arguments.test) if arguments.test else None
        if test and validation.history.label and not (test.history.label or arguments.labels):
            raise UserError(f"{test.history.source}: there are no labels")
        if len({part.history.timed for part in (training, validation, test) if part}) > 1:
            raise UserError("only some of the parts have a time column")
        return Parts(training, validation, test, bool(validation.history.label))

    def truth(self, history: History) -> Truth:
        truth = truth_of(history, self.spans)
        return truth.scoring(truth.times >= self._time("labelled_from", -math.inf))

    def pipeline(self, history: History) -> Pipeline:
        """Started as --initial-state, --train and --frozen say."""
        arguments, settings = self.arguments, fitting(self.config, history)
        state = initial_state(arguments.initial_state, settings, history) if arguments.initial_state else None
        if arguments.train:
            normal = self.part(arguments.train, labelled=False).normal_rows()
            check_features(with_frozen(settings, False), normal, state)
            state = train(settings, normal, state)
        if arguments.frozen or (state and not history.timed):
            settings = with_frozen(settings, True)
        check_features(settings, history, state)
        return begin(settings, history, state)

    def _time(self, option: str, default: float) -> float:
        if (text := getattr(self.arguments, option, None)) is None:
            return default
        with suppress(ValueError):
            if text != "0":
                return time.time() - (0 if text == "now" else parse_duration(text.removeprefix("now-")))
        try:
            if not math.isnan(
                moment := TimeReader(self.config.timezone, "s" if len(text) < 8 else None).read([text])[0]
            ):
                return float(moment)
        except TimeError:
            pass
        raise UserError(
            f"--{option.replace('_', '-')}: {text!r} is not like 2024-03-05T14:00, 1709647200 or 30d"
        )

    def _from_prometheus(self, reading: Reading) -> History:
        # HTTP and TLS take a while to import, and files need neither.
        from agent.sources.prometheus.client import Prometheus, PrometheusSettings
        from agent.sources.prometheus.presets import preset_queries

        arguments, step = self.arguments, reading.step or MINUTE
        given = {f.name: getattr(arguments, f.name) for f in fields(PrometheusSettings) if f.name != "url"}
        try:
            server = Prometheus(PrometheusSettings(arguments.input, **given))
        except SettingError as error:
            raise UserError(f"Prometheus: {error.key[0]}: {error}") from None
        end = min(reading.end, time.time())
        start = reading.start if arguments.start else (end - WEEK) // step * step
        preset = arguments.preset or (None if arguments.query else "node_exporter")
        window = arguments.rate_window or max(step, 2 * MINUTE)
        queries = preset_queries(preset, arguments.selector, window) if preset else {}
        of_one_host = set(queries)
        if arguments.selector and not preset:
            raise UserError("--selector picks a preset's host; put its matchers into each --query")
        for text in arguments.query:
            named = re.fullmatch(r"\s*([\w:]+)\s*=(?!=)(.+)", text, re.S)
            name, query = named.groups() if named else (text, text)
            if name in queries.keys() - of_one_host:
                raise UserError(f"two queries are named {name!r}")
            queries[name] = query
            of_one_host.discard(name)
        return read_server(server, queries, replace(reading, step=step, start=start, end=end), of_one_host)
