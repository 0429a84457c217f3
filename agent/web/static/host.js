import { amount, duration, fill, follow, html, moment, svg } from "./page.js";

const INCIDENTS_SHOWN = 5;
const CALM = 0.5; // Features below this score keep their places, so that the grid holds still.
const REBOOT_SHOWN_FOR = 86400;
const WIDTH = 1000;
const HEIGHT = 100;
const TIERS = { anomaly: "Anomaly", warning: "Warning", critical: "Critical" };
const OUTCOMES = { recovered: "recovered", accepted: "accepted as the new normal", dismissed: "dismissed", rebooted: "ended by a reboot" };

let calmOrder = [];

const tier = (incident) => (incident.critical ? "critical" : incident.warning ? "warning" : "anomaly");
const harmTier = (harm) => (harm.critical ? "critical" : "warning");
const harmTo = (name, incident) => incident.harms.find((harm) => harm.feature === name);

/** Beside a harm, a feature that is only surprising is not to blame for the tier. */
function tierOf(name, incident) {
  const harm = harmTo(name, incident);
  return harm ? harmTier(harm) : incident.harms.length ? "anomaly" : tier(incident);
}

const spanOf = (times) => 60 * Math.max(10, Math.ceil((times.at(-1) - times[0]) / 60));

function usually(seen, lower, upper, name) {
  const [from, to] = [amount(lower, name), amount(upper, name)];
  if (lower <= 0 && seen >= 0 && upper > 0) return `usually under ${to}`;
  const [number, unit] = from.split(" ");
  return `usually ${unit === to.split(" ")[1] ? number.replace("/s", "") : from} to ${to}`;
}

/** A long name breaks between its words. */
const breakable = (name) => name.split(/(?<=[_:])/).flatMap((part) => [part, html("wbr")]);

function headline(report) {
  const [latest] = report.incidents;
  switch (report.status) {
    case "warming_up":
      if (report.frozen) return ["Not judging", "Learning is frozen, and too little was learned."];
      return ["Warming up", `Learning what is usual here. Verdicts start in ${duration(report.warmup_left)}.`];
    case "maintenance":
      return ["Maintenance", `Until ${moment(report.maintenance_end)}, nothing is learned, and only what is about to run out is told.`];
    case "unknown":
      return ["Unknown", "The agent cannot see the host, so it cannot say that all is well."];
    case "stalled":
      return ["Stalled", `No sample has been taken since ${moment(report.last_sample_time)}.`];
    case "normal": {
      const past = latest ? `The last incident ended ${duration(report.time - latest.end)} ago.` : "No incident so far.";
      return ["Normal", past + (report.frozen ? " Learning is frozen." : "")];
    }
    default: {
      const since = `since ${moment(latest.start)} (${duration(report.time - latest.start)})`;
      const notes = [
        `Incident ${latest.number}, open ${since}.`,
        report.status === "warning" && !latest.harms.length && "The change is unexplained.",
        report.status !== tier(latest) && `At its worst it was ${latest.critical ? "critical" : "a warning"}.`,
        report.maintenance_end !== null && `Maintenance lasts until ${moment(report.maintenance_end)}, but this cannot wait.`,
      ];
      return [TIERS[report.status], notes.filter(Boolean).join(" ")];
    }
  }
}

/** The agent's own sentence, with the figures that end it set apart. */
function harmLine(harm) {
  const cut = harm.text.lastIndexOf(` (${harm.feature} `);
  return html("li", `harm ${harm.ended ? "ended" : harmTier(harm)}`,
    html("b", "toned", harm.text.slice(0, cut)), " ", html("span", "faint", harm.text.slice(cut + 1)));
}

function why(incident, count) {
  const harms = incident.harms.slice(0, count).map(harmLine);
  const leads = incident.leads.filter(({ feature }) => !harmTo(feature, incident)).slice(0, count).map(({ feature, seen, lower, upper }) =>
    html("li", "", `${feature} `, html("b", "toned", amount(seen, feature)), " ",
      html("span", "faint", usually(seen, lower, upper, feature))));
  const processes = incident.processes.slice(0, count).map(({ name, pid, unit, share, resource }) =>
    html("li", "process", html("b", "", name), ` ${amount(share, "_ratio")} of ${resource === "cpu" ? "CPU" : resource} `,
      html("span", "faint", [`pid ${pid}`, unit].filter(Boolean).join(", "))));
  const causes = incident.causes.slice(0, count).map(({ who, text }) =>
    html("li", "cause", who && html("b", "", who), text.slice(who.length)));
  const blame = causes.length + processes.length && html("ul", "processes", causes, processes);
  return html("div", "why", html("ul", "", harms, leads), blame);
}

function reboot({ rebooted_at: when, settling_left: left, time }) {
  if (when === null || time - when > REBOOT_SHOWN_FOR) return null;
  return html("p", "reboot", `Rebooted at ${moment(when)}.`, left > 0 && ` Only harm is judged for ${duration(left)} more.`);
}

function showVerdict(report) {
  const [word, detail] = headline(report);
  const open = report.incidents.find((incident) => incident.end === null);
  const score = report.score !== null &&
    html("p", "score", html("span", "faint", "surprise "), html("b", "", report.score.toFixed(2)), html("span", "faint", "threshold 1"));
  fill("verdict", html("div", "", html("p", "word", word), html("p", "", detail), reboot(report)), score, open && why(open, 6))
    .className = `card verdict ${report.status}`;
  document.title = `${word} · ${report.host}`;
}

function incidentCard(incident, now) {
  const lasted = duration((incident.end ?? now) - incident.start);
  const fate = incident.end === null ? `open for ${lasted}` : `${OUTCOMES[incident.outcome]} after ${lasted}`;
  const rules = incident.rules.length ? ` · ${incident.rules.join(", ")}` : "";
  const peak = incident.leads.length ? ` · peak surprise ${amount(incident.peak_score)}` : "";
  return html("article", `card incident ${tier(incident)} ${incident.end === null ? "open" : ""}`,
    html("div", "row", html("b", "", `#${incident.number} · ${moment(incident.start)}`), html("span", "pill", `${incident.end === null ? "open, " : ""}${tier(incident)}`)),
    why(incident, 3),
    html("p", "faint", `${fate}${peak}${rules}`));
}

function showIncidents({ incidents, time }) {
  const cards = incidents.map((incident) => incidentCard(incident, time));
  const older = cards.splice(INCIDENTS_SHOWN);
  const more = html("details", "", html("summary", "", `${older.length} earlier`), html("div", "stack", older));
  more.open = Boolean(document.querySelector("#incidents details")?.open);
  fill("incidents", cards.length ? cards : html("p", "card faint", "None so far."), older.length && more);
}

/** The area between two curves, broken where either is missing or time jumps. */
function ribbon(times, low, high, x, y) {
  const gap = 3 * (times.slice(1).map((time, i) => time - times[i]).sort((a, b) => a - b)[times.length >> 1] ?? Infinity);
  const runs = [[]];
  times.forEach((time, i) => {
    const isKnown = low[i] !== null && high[i] !== null;
    if (!isKnown || time - times[i - 1] > gap) runs.push([]);
    if (isKnown) runs.at(-1).push(i);
  });
  const edge = (run, curve) => run.map((i) => `${x(times[i]).toFixed(1)},${y(curve[i]).toFixed(1)}`).join(" ");
  return runs.filter((run) => run.length).map((run) => `M${edge(run, high)} ${edge(run.reverse(), low)}Z`).join("");
}

function chart(name, { history, incidents }, limit, onPoint) {
  const { times } = history;
  const { min, max, upper, ...rest } = history.features[name];
  const floor = Math.min(...min) < 0 ? -Infinity : 0;
  const lower = rest.lower.map((edge) => edge && Math.max(edge, floor));
  const scale = upper.some((edge) => edge !== null) ? [...lower, ...upper] : [0];
  const known = [...min, ...max, ...scale, limit].filter((value) => value !== null);
  const [bottom, top] = [Math.min(...known), Math.max(...known)];
  const [start, end] = [times.at(-1) - spanOf(times), times.at(-1)];
  const x = (time) => Math.max(0, Math.min(1, (time - start) / (end - start))) * WIDTH;
  const y = (value) => HEIGHT * (top > bottom ? (top - value) / (top - bottom) : top ? 0.5 : 1);
  const isPart = ({ harms, leads }) => [...harms, ...leads].some(({ feature }) => feature === name);
  const episodes = incidents.filter(isPart).map((incident) => {
    const [left, right] = [x(incident.start), x(incident.end ?? end)];
    return svg("rect", { class: `episode ${tierOf(name, incident)}`, x: left, width: right - left, height: HEIGHT });
  });
  const limits = limit === null ? [] : [svg("line", { class: "limit", x2: WIDTH, y1: y(limit), y2: y(limit) })];
  const cursor = svg("line", { class: "cursor", y2: HEIGHT, visibility: "hidden" });
  const picture = svg("svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": `${name} and its band` },
    svg("path", { class: "band", d: ribbon(times, lower, upper, x, y) }), ...episodes, ...limits,
    svg("path", { class: "curve", d: ribbon(times, min, max, x, y) }), cursor);
  picture.onpointermove = ({ clientX }) => {
    const box = picture.getBoundingClientRect();
    const i = Math.max(0, times.findLastIndex((time) => x(time) <= ((clientX - box.left) / box.width) * WIDTH));
    for (const side of ["x1", "x2"]) cursor.setAttribute(side, x(times[i]));
    cursor.setAttribute("visibility", "visible");
    onPoint([...new Set([amount(min[i], name), amount(max[i], name)])].join(" to "), moment(times[i]));
  };
  picture.onpointerleave = () => {
    cursor.setAttribute("visibility", "hidden");
    onPoint();
  };
  return picture;
}

function featureCard({ name, value, lower, upper, score, judged, judged_for, leading }, report) {
  const harm = leading && report.incidents[0].harms.find(({ feature, ended }) => feature === name && !ended);
  const noBand = judged_for === "harm" ? "judged for harm alone" : "no band yet";
  const band = lower === null || upper === null ? noBand : usually(value, lower, upper, name);
  // A slow leak drags its band along, so a harm is set against its limit.
  const against = harm ? `${harm.kind === "silence" ? "usually over" : "limit"} ${amount(harm.limit, name)}` : band;
  const [reading, note] = [html("span", "value"), html("span", "faint")];
  const show = (text = amount(value, name), aside = judged ? against : "not judged") => {
    [reading.textContent, note.textContent] = [text, aside];
  };
  show();
  const mark = harm ? harm.kind : judged && score >= 1 && score.toFixed(1);
  return html("article", `card feature ${leading ? tierOf(name, report.incidents[0]) : ""}`,
    html("div", "row", html("h3", "", breakable(name)), mark && html("span", "pill", mark)),
    html("div", "row", reading, note), chart(name, report, harm ? harm.limit : null, show));
}

function showFeatures(report) {
  const { times, features: past } = report.history;
  const hasChart = ({ name }) => Object.hasOwn(past, name) && past[name].max.some((value) => value !== null);
  const charted = report.features.filter(hasChart);
  const isCalm = (feature) => !feature.leading && !(feature.judged && feature.score >= CALM);
  calmOrder = [...new Set([...calmOrder, ...charted.map(({ name }) => name)])];
  const calm = charted.filter(isCalm).sort((a, b) => calmOrder.indexOf(a.name) - calmOrder.indexOf(b.name));
  const ordered = [...charted.filter((feature) => !isCalm(feature)), ...calm];
  fill("features", ordered.map((feature) => featureCard(feature, report)));
  fill("span", `the last ${duration(spanOf(times))}, harmed and strangest first`);

  const others = report.features.filter((feature) => !hasChart(feature));
  const absent = others.filter(({ value }) => value === null).map(({ name }) => name);
  const calmer = others.length - absent.length;
  fill("others", calmer && `${calmer} calmer features are not drawn. `, absent.length && `No data: ${absent.join(", ")}.`);
}

function showRules({ rules }) {
  fill("rules", rules.map(({ name, flag, ready, score }) =>
    html("tr", "", html("td", "", name), html("td", "faint", ready && score !== null && score.toFixed(2)),
      html("td", "", html("span", `pill ${flag ? "anomaly" : ""}`, flag ? "up" : ready ? "down" : "not ready")))));
}

follow("api/history", (report) => {
  fill("host", report.host);
  fill("updated", `sampled ${moment(report.last_sample_time)}`);
  fill("version", `hostsigma ${report.version}`);
  fill("problems", report.problems.map((problem) => html("p", "problem", problem)));
  showVerdict(report);
  showIncidents(report);
  showFeatures(report);
  showRules(report);
});
