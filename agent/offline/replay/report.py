"""A replay as a page: the score, the leading features with their bands, and the incidents."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from agent.frame import Array, Counts, Mask
from agent.incidents.incident import Incident
from agent.offline.inputs.history import History
from agent.offline.inputs.labels import runs
from agent.offline.page import page, text
from agent.offline.replay.narration import course
from agent.pipeline import Judgement
from agent.text import figure, local_time

WIDTH, HEIGHT, LEFT = 1000, 110, 64  # Of a chart's plot, and of the labels beside it.
CHARTS = 8
LISTED_INCIDENTS = 500
TIME_TICKS = 5


class Report:
    """Keeps only a few figures for each pixel of a chart, so its size does not depend on the input's."""

    def __init__(self, history: History, zone: str | None) -> None:
        self.history, self.zone = history, zone
        self.first, self.length = history.spool.first, max(history.spool.last - history.spool.first, 1e-3)
        self.slots = int(np.clip(self.length / history.step / 1.5, 1, WIDTH))
        self.names: tuple[str, ...] = ()
        self.incidents: list[Incident] = []
        self.blame = Counter[str]()
        self.alarmed = np.zeros(self.slots, bool)
        self.scores = np.full(self.slots, np.nan)

    def add(self, judgement: Judgement) -> None:
        frame, verdict = judgement.frame, judgement.verdict
        if not self.names:
            self.names, self.strangeness = frame.names, np.zeros(len(frame.names))
            self.lows, self.highs = np.full((2, self.slots, len(frame.names)), np.nan)
            self.band_sums, self.band_rows = np.zeros((2, 2, self.slots, len(frame.names)))
        slots = self._slot(frame.times)
        starts = np.flatnonzero(np.diff(slots, prepend=-1))
        at = slots[starts]
        self.lows[at] = np.fmin(self.lows[at], np.fmin.reduceat(frame.values, starts))
        self.highs[at] = np.fmax(self.highs[at], np.fmax.reduceat(frame.values, starts))
        self.scores[at] = np.fmax(self.scores[at], np.fmax.reduceat(verdict.score, starts))
        self.alarmed[slots[verdict.anomaly]] = True
        edges = np.array([verdict.lower, verdict.upper])
        self.band_sums[:, at] += np.add.reduceat(np.where(np.isfinite(edges), edges, 0), starts, axis=1)
        self.band_rows[:, at] += np.add.reduceat(np.isfinite(edges), starts, axis=1, dtype=float)
        self.strangeness = np.fmax(self.strangeness, np.fmax.reduce(verdict.feature_scores))
        for event in judgement.events:
            if event.kind == "closed":
                self._keep(event.incident)

    def page(self, summary: Sequence[str], still_open: Incident | None) -> str:
        if still_open:
            self._keep(still_open)
        ranked = sorted(
            range(len(self.names)), key=lambda j: (-self.blame[self.names[j]], -self.strangeness[j])
        )
        shown = [j for j in ranked if not np.isnan(self.lows[:, j]).all()][:CHARTS]
        body = [f"<p>{text(line)}</p>" for line in summary]
        if not np.isnan(self.scores).all():
            body += ["<h2>Score</h2><p>1 is the threshold. Incidents are red.</p>", self._score_chart()]
        body.append(f"<h2>Leading features ({len(shown)} of {len(self.names)})</h2>")
        body.append("<p>The line spans every value seen. The shade is the usual range, averaged.</p>")
        for place in shown:
            body += [f"<h3>{text(self.names[place])}</h3>", self._feature_chart(place)]
        return page(f"Replay of {self.history.source}", [*body, *self._table()])

    def _keep(self, incident: Incident) -> None:
        self.blame.update({feature: 3 - rank for rank, feature in enumerate(incident.features[:3])})
        self.incidents.append(incident)
        if len(self.incidents) > LISTED_INCIDENTS:
            self.incidents.remove(min(self.incidents, key=lambda one: (one.tier, one.peak_score)))

    def _slot(self, times: Array) -> Counts:
        return np.minimum(((times - self.first) / self.length * self.slots).astype(np.int64), self.slots - 1)

    def _score_chart(self) -> str:
        """Scores are cut off at 5, as a few huge ones would flatten the threshold."""
        scores = np.minimum(self.scores, 5)
        top = max(2.0, float(np.ceil(np.nanmax(scores))))
        heights, level = HEIGHT * (1 - scores / top), HEIGHT * (1 - 1 / top)
        marks = f'{self._line(heights, heights)}<path class="threshold" d="M0 {level:.1f}H{WIDTH}"/>'
        return self._chart("score", marks, {0: f"{top:g}{'+' * (top == 5)}", level: "1", HEIGHT: "0"})

    def _feature_chart(self, place: int) -> str:
        lows, highs = self.lows[:, place], self.highs[:, place]
        rows = self.band_rows[..., place]
        band = np.where(rows > 0, self.band_sums[..., place] / np.maximum(rows, 1), np.nan)
        bottom, top = np.nanmin(lows), np.nanmax(highs)
        room = (top - bottom) / 4 or abs(top) / 10 or 1
        floor = max(bottom - room, 0) if bottom >= 0 else bottom - room
        bottom = max(floor, np.fmin.reduce(band[0], initial=bottom))
        top = min(top + room, np.fmax.reduce(band[1], initial=top))
        top += room * (top == bottom)

        def height(values: Array) -> Array:
            return np.asarray(HEIGHT * np.clip((top - values) / (top - bottom), 0, 1))

        # A band with one edge is open on the other side.
        lower, upper = np.nan_to_num(height(band[0]), nan=HEIGHT), np.nan_to_num(height(band[1]))
        shades = "".join(
            f"M{self._points(span, upper)} {self._points(span[::-1], lower)}Z"
            for span in _spans(rows.sum(0) > 0)
        )
        marks = f'<path class="band" d="{shades}"/>{self._line(height(lows), height(highs))}'
        labels = {y: top - (top - bottom) * y / HEIGHT for y in (0.0, HEIGHT / 2, HEIGHT)}
        distinct = len(set(map(figure, labels.values()))) == len(labels)
        shown = {y: figure(value) if distinct else f"{value:.6g}" for y, value in labels.items()}
        return self._chart(self.names[place], marks, shown)

    def _points(self, slots: range, *heights: Array) -> str:
        return " ".join(
            f"{(slot + 0.5) * WIDTH / self.slots:.1f},{h[slot]:.1f}" for slot in slots for h in heights
        )

    def _line(self, lows: Array, highs: Array) -> str:
        strokes = "".join(f"M{self._points(span, lows, highs)}" for span in _spans(lows == lows))
        return f'<path class="seen" d="{strokes}"/>'

    def _chart(self, name: str, marks: str, labels: dict[float, str]) -> str:
        scale = WIDTH / self.slots
        parts = [
            f'<rect class="incident" x="{span[0] * scale:.1f}" '
            f'width="{max(2, len(span) * scale):.1f}" height="{HEIGHT}"/>'
            for span in _spans(self.alarmed)
        ]
        for y, label in labels.items():
            parts.append(f'<path class="grid" d="M0 {y:.1f}H{WIDTH}"/>')
            parts.append(f'<text x="-6" y="{y + 4:.1f}" text-anchor="end">{label}</text>')
        for share in np.linspace(0, 1, TIME_TICKS).tolist():
            time, anchor = self.first + share * self.length, {0.0: "start", 1.0: "end"}.get(share, "middle")
            label = (
                local_time(time, self.zone)[: 16 if self.length > 600 else 19]
                if self.history.timed
                else f"row {time:.0f}"
            )
            parts.append(f'<path class="grid" d="M{share * WIDTH} 0V{HEIGHT + 5}"/>')
            parts.append(f'<text x="{share * WIDTH}" y="{HEIGHT + 17}" text-anchor="{anchor}">{label}</text>')
        box = f"{-LEFT} -8 {WIDTH + LEFT + 2} {HEIGHT + 30}"
        return f'<svg viewBox="{box}" role="img" aria-label="{text(name)}">{"".join(parts)}{marks}</svg>'

    def _table(self) -> Iterator[str]:
        if not self.incidents:
            return
        yield "<h2>Incidents</h2>"
        if len(self.incidents) == LISTED_INCIDENTS:
            yield f"<p>The {LISTED_INCIDENTS} with the highest tiers and scores.</p>"
        yield "<table><tr><th>Start<th>Course<th>Peak score<th>What was odd"
        for incident in self.incidents:
            peak = f"{incident.peak_score:.3g}" + f", {incident.tier.name.lower()}" * incident.warning
            cells = local_time(incident.start, self.zone), course(incident), peak, incident.explain()
            yield "<tr>" + "".join(f"<td>{text(cell)}" for cell in cells)
        yield "</table>"


def _spans(chosen: Mask) -> list[range]:
    return [range(first, last + 1) for first, last in zip(*runs(chosen), strict=True)]
