"""Valid settings that do nothing on this host. They only warn, as they may be meant for replayed files."""

from collections.abc import Iterator

from agent.config.scalars import nearest
from agent.features.featureset import FeatureSet
from agent.features.settings import BUILT_IN_DERIVED, matches
from agent.pipeline import PipelineSettings


def advice(config: PipelineSettings, columns: tuple[str, ...]) -> Iterator[str]:
    features = FeatureSet(columns, config.features, config.derived)
    known = [*columns, *features.derived]
    for name, absent in features.unmet.items():
        cause = f"there is no feature {absent} here; the nearest is {nearest(absent, known)}"
        yield f"derived.{name} is left out: {cause}"
    for name, text in config.derived.items():
        if name in columns:
            yield f"derived.{name} does nothing: a sampled feature has that name"
        elif text is None and name not in BUILT_IN_DERIVED:
            yield f"derived.{name} removes nothing; the nearest is {nearest(name, BUILT_IN_DERIVED)}"
    for pattern in config.features:
        if pattern not in features.unmet and not any(matches(name, pattern) for name in known):
            yield f"features.{pattern} matches no feature here; the nearest is {nearest(pattern, known)}"
