"""The features that a set of input columns gives under the user's settings."""

from collections.abc import Mapping

import numpy as np

from agent.errors import UserError
from agent.features.built_in import APART_UNASKED, BUILT_IN_DERIVED, resolve
from agent.features.expression import Expression
from agent.features.settings import FeatureSettings, split_name
from agent.features.transforms import Transforms
from agent.frame import Array, Frame, Rows, Samples

MAX_FEATURES = 1000
LARGEST_VALUE = 1e100  # Beyond it squares overflow, so a larger value counts as this.


class FeatureSet:
    def __init__(
        self,
        columns: tuple[str, ...],
        patterns: Mapping[str, FeatureSettings],
        derived: Mapping[str, str | None],
    ) -> None:
        self.columns = columns
        self.derived: dict[str, Expression] = {}
        self.unmet: dict[str, str] = {}  # The user's derived features that lack an input, and that input.
        known = dict.fromkeys(columns)
        built_in = {name: text for name, text in BUILT_IN_DERIVED.items() if name not in derived}
        for name, text in {**built_in, **derived}.items():
            if text is None or name in known:
                continue
            expression = Expression(text)
            if not (absent := [column for column in expression.inputs if column not in known]):
                self.derived[name], known[name] = expression, None
            elif name in derived:
                self.unmet[name] = absent[0]

        resolved = {name: resolve(name, patterns) for name in known}
        self.settings = {name: feature for name, feature in resolved.items() if feature.mode != "off"}
        self.names = tuple(self.settings)
        if not 0 < len(self.names) <= MAX_FEATURES:
            raise UserError(
                f"there are {len(self.names)} features, and there must be 1 to {MAX_FEATURES}; "
                "choose them with `mode` under `features`"
            )
        self._kept = np.flatnonzero([name in self.settings for name in known])
        named = {*self.derived, *(name for expression in self.derived.values() for name in expression.inputs)}
        self._in_expressions = {name: place for place, name in enumerate(known) if name in named}

        features = list(self.settings.values())
        self.transforms = Transforms(features)
        sums = {split_name(name)[1] for name in known if ":" in name}  # Of devices that are kept apart.
        # Those that are only the worst of their devices, which have their meaning too.
        self.told_apart = {name for name in sums if name.startswith(APART_UNASKED)}
        is_asked_for = np.array([feature.mode == "judge" for feature in features])
        self.judged = is_asked_for & [feature.judged_for != "harm" for feature in features]  # For surprise.
        self.judged_by_rules = is_asked_for & [feature.judged_for == "all" for feature in features]
        # A ratio or a sum only repeats other features, and so does one that is no more than a hint.
        self.is_direct = np.array(
            [
                name not in self.derived and name not in sums and feature.judged_for != "surprise"
                for name, feature in self.settings.items()
            ]
        )
        self.rises_matter = self.judged & [feature.direction != "down" for feature in features]
        self.falls_matter = self.judged & [feature.direction != "up" for feature in features]
        self.ignored_way = 1.0 * self.falls_matter - self.rises_matter  # −1 down, 1 up, 0 neither.
        self.min_deviation = np.array([feature.min_deviation for feature in features], float)
        self.min_relative_deviation = np.array([f.min_relative_deviation for f in features], float)
        self.at_most = np.array([f.at_most or f.ceiling or np.inf for f in features])
        for_rules = self.judged_by_rules & [self.rises_matter, self.falls_matter]
        self._reach = np.where(for_rules, 0, [[-np.inf], [np.inf]])[:, None]

    @property
    def definitions(self) -> tuple[str, ...]:
        """What was learned about a feature holds for as long as its definition stays the same."""
        sources: dict[str, dict[str, None]] = {}  # The expressions that each derived feature rests on.
        for name, expression in self.derived.items():
            inherited = [text for source in expression.inputs for text in sources.get(source, ())]
            sources[name] = dict.fromkeys([*inherited, expression.canonical])
        expressions = ["; ".join(sources.get(name, ())) for name in self.names]
        parts = zip(self.transforms.power, self.transforms.offset, expressions, strict=True)
        return tuple(f"{power} {offset} {expression}" for power, offset, expression in parts)

    def prepare(self, frame: Frame, local_times: Array) -> Samples:
        return self.transformed(self.rows(frame, local_times))

    def rows(self, frame: Frame, local_times: Array) -> Rows:
        raw = self._with_derived(frame.values).take(self._kept, axis=1)
        return Rows(frame.times, local_times, _bounded(raw))

    def transformed(self, rows: Rows) -> Samples:
        raw, margin = rows.raw, self.margin(rows.raw)
        values, low, high = self.transforms.apply(np.array([raw, raw - margin, raw + margin]))
        return Samples(
            rows.times, rows.local_times, raw, _bounded(values), low + self._reach[0], high + self._reach[1]
        )

    def margin(self, raw: Array) -> Array:
        """The smallest deviation that matters at these levels."""
        margin: Array = np.abs(raw) * self.min_relative_deviation
        return np.maximum(self.min_deviation, margin, out=margin)

    def _with_derived(self, values: Array) -> Array:
        if not self.derived:
            return values
        whole = np.empty((len(values), len(self.columns) + len(self.derived)))
        whole[:, : len(self.columns)] = values
        columns = {name: whole[:, place] for name, place in self._in_expressions.items()}
        for name, expression in self.derived.items():
            columns[name][:] = expression.evaluate(columns)
        return whole


def _bounded(values: Array) -> Array:
    """An infinity, as from a division by 0, is missing."""
    return np.minimum(np.maximum(values, -LARGEST_VALUE), LARGEST_VALUE) + values * 0
