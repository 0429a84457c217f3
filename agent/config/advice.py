"""Valid settings that do nothing on this host. They only warn, as they may be meant for replayed files."""

from collections.abc import Iterator

from agent.config.scalars import nearest
from agent.features.built_in import BUILT_IN_DERIVED, MEANINGS
from agent.features.featureset import FeatureSet
from agent.features.settings import FeatureSettings, matches, split_name
from agent.pipeline import PipelineSettings
from agent.sources.host.sampler import SHORTLISTED

_BUILT_IN_WORK = {feature.work for feature in MEANINGS.values()}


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
        may_come = any(matches(name, split_name(pattern)[1]) for name in SHORTLISTED)
        if not (may_come or pattern in features.unmet or any(matches(name, pattern) for name in known)):
            yield f"features.{pattern} matches no feature here; the nearest is {nearest(pattern, known)}"
    for name, feature in features.settings.items():
        yield from (f"features.{name}: {cause}" for cause in _unusable_meaning(feature, features.names))


def _unusable_meaning(feature: FeatureSettings, names: tuple[str, ...]) -> Iterator[str]:
    kind, has_limit = (
        feature.harm_kind,
        feature.warning_above is not None or feature.critical_above is not None,
    )
    if kind == "exhaustion" and not feature.ceiling:
        yield "exhaustion needs a ceiling"
    if kind in ("saturation", "errors", "damage") and not has_limit:
        yield f"{kind} needs warning_above or critical_above"
    if kind in ("exhaustion", "silence") and has_limit:
        yield f"its limits do nothing, as its harm is {kind}; for limits alone, give it `harm: saturation`"
    if kind and feature.work and set(feature.work).isdisjoint(names) and feature.work not in _BUILT_IN_WORK:
        yield f"its work is no feature here; the nearest is {nearest(feature.work[0], names)}"
