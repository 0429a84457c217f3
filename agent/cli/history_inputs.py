"""Turn the options of `history_options` into settings, histories, labels and a pipeline."""

import argparse
import math
import re
import time
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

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
from agent.runtime.heap import keep_freed_memory
from agent.schema import MINUTE, SettingError
from agent.sources.prometheus.queries import SELECTOR, Queries, named_queries
from agent.sources.table.options import TableOptions
from agent.sources.table.times import TimeError, TimeReader

if TYPE_CHECKING:
    from agent.sources.prometheus.client import PrometheusSettings


class Inputs:
    def __init__(self, arguments: argparse.Namespace) -> None:
        keep_freed_memory()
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
            arguments.host,
            arguments.host_column,
            tuple(arguments.series_column),
        )
        self._counters: dict[str, bool] = {}
        labels = getattr(arguments, "labels", None)
        self.spans = read_spans(labels, self.table) if labels else None

    @property
    def is_server(self) -> bool:
        return bool(re.match(r"https?://", self.arguments.input, re.I))

    def history(self) -> History:
        """INPUT, between --start and --end."""
        if not self.is_server:
            return read_file(Path(self.arguments.input), self.reading())
        from agent.sources.prometheus.client import Prometheus  # HTTP and TLS take a while to import.

        return read_server(Prometheus(self.server()), self.queries(), self.reading(), {})

    def reading(self) -> Reading:
        """For a server, it has the step and both ends."""
        arguments, start, end = self.arguments, self._time("start", -math.inf), self._time("end", math.inf)
        if start > end:
            raise UserError("--start is after --end")
        if self.is_server:
            if arguments.host is not None:
                raise UserError("--host is for a file; choose a Prometheus's host with --selector")
            step, end = arguments.step or MINUTE, min(end, time.time())
            start = start if arguments.start else (end - arguments.usual_span) // step * step
            return Reading(self.table, step, start, end, self.config.features)
        if re.fullmatch(r"[\w.-]+:\d+(/.*)?", arguments.input) and not Path(arguments.input).exists():
            raise UserError(
                f"{arguments.input}: no such file; a server's address begins with http:// or https://"
            )
        if arguments.query or arguments.preset or arguments.selector:
            raise UserError(
                "--query, --preset and --selector need a Prometheus as INPUT, as in http://HOST:9090"
            )
        return Reading(self.table, arguments.step, start, end, self.config.features)

    def server(self) -> PrometheusSettings:
        from agent.sources.prometheus.client import PrometheusSettings

        arguments = self.arguments
        given = {f.name: getattr(arguments, f.name) for f in fields(PrometheusSettings) if f.name != "url"}
        given["headers"] = dict(arguments.headers)
        try:
            return PrometheusSettings(arguments.input, **given)
        except SettingError as error:
            raise UserError(f"Prometheus: {error.key[0]}: {error}") from None

    def queries(self) -> Queries:
        arguments, step = self.arguments, self.arguments.step or MINUTE
        preset = arguments.preset or (None if arguments.query else "node_exporter")
        if arguments.selector and not preset and not all(SELECTOR in text for text in arguments.query):
            raise UserError(
                f"without a preset, --selector needs {SELECTOR} in each --query, as in up{{{SELECTOR}}}"
            )
        # A rate needs two samples. A mean must not take one twice, and a window has both of its ends.
        window = max(step, 2 * MINUTE) if preset == "node_exporter" else max(step - 0.001, 0.001)
        return Queries(
            preset, named_queries(arguments.query), arguments.selector, arguments.rate_window or window
        )

    def part(self, path: Path, labelled: bool = True) -> Part:
        """A file that goes with INPUT. One for training need not have the column of labels."""
        table = self.table if labelled else replace(self.table, is_for_training=True)
        reading = Reading(table, self.arguments.step, features=self.config.features, counters=self._counters)
        history = self._noting_counters(read_file(path, reading))
        return Part(history, self.truth(history))

    def parts(self) -> Parts:
        """For `tune`. Beside one of --train and --validation, INPUT is the other."""
        arguments = self.arguments
        given = [arguments.input, arguments.train, arguments.validation]
        is_split = arguments.input and not (arguments.train or arguments.validation or arguments.test)
        if not is_split and sum(map(bool, given)) != 2:
            raise UserError("give INPUT to be split, or the parts: --train F --validation F [--test F]")
        history = self._noting_counters(self.history()) if arguments.input else None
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
            self._noting_counters(history)
            normal = self.part(arguments.train, labelled=False).normal_rows()
            check_features(with_frozen(settings, False), normal, state)
            state = train(settings, normal, state)
        if arguments.frozen or (state and not history.timed):
            settings = with_frozen(settings, True)
        check_features(settings, history, state)
        return begin(settings, history, state)

    def _noting_counters(self, history: History) -> History:
        """The files that are read after it must agree, or a level would be set against a rate."""
        self._counters = self._counters | {name: name in history.counters for name in history.names}
        return history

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
