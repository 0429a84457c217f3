import { amount, duration, fill, follow, html, moment } from "./page.js";

const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function headline({ status, groups, hosts, health }) {
  const judged = groups.reduce((sum, group) => sum + (group.form === "too small" ? 0 : group.hosts), 0);
  const flagged = hosts.filter((host) => host.flagged_since !== null).length;
  return {
    starting: ["warming_up", "Starting", "Reading the recent past from Prometheus."],
    blind: ["stalled", "No usable answer", `Flags stay as they were. ${health.error}`],
    too_small: ["warming_up", "Not judging", "No group has enough hosts to compare."],
    anomaly: ["warning", counted(flagged, "outlier"), `Among ${counted(judged, "host")}.`],
    normal: ["normal", "No outliers", `Among ${counted(judged, "host")}.`],
  }[status];
}

function outlierCard({ host, group, score, flagged_since: since, leads }, now) {
  const differences = leads.map(({ feature, value, expected }) =>
    html("li", "", `${feature} `, html("b", "toned", amount(value, feature)), " ",
      html("span", "faint", `peers ${amount(expected, feature)}`)));
  return html("article", "card incident warning",
    html("div", "row", html("b", "", host), html("span", "pill", score === null ? "no data" : score.toFixed(2))),
    html("div", "why", html("ul", "", differences)),
    html("p", "faint", `${group} · flagged for at least ${duration(now - since)}`));
}

function hostRow({ host, group, score, leads }) {
  const note = leads.length ? ` · ${leads[0].feature}, not yet for long` : "";
  return html("tr", "", html("td", "", `${host} `, html("span", "faint", group + note)), html("td", "", score.toFixed(2)));
}

function groupCard({ name, form, hosts, missing_hosts: missing }) {
  const how = form === "too small" ? "too small to judge" : `${form} Gaussian`;
  return html("article", "card",
    html("div", "row", html("b", "", name), html("span", "", counted(hosts, "host"))),
    html("p", "faint", how + (missing ? ` · ${missing} missing` : "")));
}

follow("api/status", (report) => {
  const [tone, word, detail] = headline(report);
  fill("verdict", html("div", "", html("p", "word", word), html("p", "", detail))).className = `card verdict ${tone}`;
  document.title = `${word} · hostsigma fleet`;
  fill("problems", !report.health.config_reloaded &&
    html("p", "problem", "The last reload failed, so the earlier config is still in use."));
  const others = report.hosts.filter((host) => host.flagged_since === null);
  fill("outliers", report.hosts.filter((host) => host.flagged_since !== null).map((host) => outlierCard(host, report.time)));
  fill("hosts", others.map(hostRow)).hidden = !others.length;
  fill("groups", report.groups.map(groupCard));
  fill("updated", report.last_success_time && `as of ${moment(report.last_success_time)}`);
  fill("version", `hostsigma ${report.version}`);
});
