"""What `tune` prints: a config, under comments that say what to expect of it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from agent.config.settings import Config
from agent.config.writer import dump
from agent.durations import format_duration
from agent.offline.evaluate.figures import tables
from agent.offline.inputs.history import History
from agent.offline.training import with_frozen
from agent.schema import HOUR
from agent.text import local_time, printable


def as_config(tuned: Config, history: History, state_is_saved: bool) -> str:
    """All that differs from the defaults, the user's own settings included."""
    remark = ""
    if not state_is_saved:
        tuned = with_frozen(tuned, False)  # With nothing to start from, a frozen agent would never be ready.
    elif history.timed and 0.05 <= history.step <= HOUR:  # A state holds only at its own step.
        tuned = replace(tuned, sampling=replace(tuned.sampling, interval=history.step))
    if tuned.web.basic_auth_users:
        tuned, remark = replace(tuned, web=Config().web), "# Add your `web` section, which holds secrets.\n"
    return remark + dump(tuned, unless_as_in=Config())


def as_yaml(result: dict[str, Any], state_path: Path | None, zone: str | None) -> str:
    ((key, value),) = result["threshold"].items()
    parts: dict[str, Any] = {name: result[name] for name in ("validation", "test") if name in result}
    lines = [f"{result['rule']}: {key} {value}, chosen for {result['goal']} on the validation part", ""]
    lines.append(f"training: {result['training']['rows']:,} normal rows")
    for name, part in parts.items():
        lines.append(f"{name}: {part['rows']:,} rows")
        if "pages" in part:
            lines[-1] += f", {local_time(part['start'], zone)} to {local_time(part['end'], zone)}"
            lines[-1] += f"; {part['pages']:,} page(s), or {part['pages_per_week']:.3g} a week"
    if "start" in parts["validation"]:
        lines.append(f"step: {format_duration(result['step'])}")
    lines += [*tables(parts), ""]
    fair = "expect the test figures" if "test" in parts else "--test gives fair ones"
    lines.append(f"The validation figures flatter the threshold that they chose; {fair}.")
    if state_path:
        lines.append(f"They hold with --initial-state {printable(str(state_path))}")
    else:
        lines.append("They hold only from what was learned in training, which --save-state keeps.")
    return "".join(f"# {line}".rstrip() + "\n" for line in lines) + str(result["config"]).rstrip()
