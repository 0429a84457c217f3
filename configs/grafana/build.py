"""Print the dashboard: `python configs/grafana/build.py > configs/grafana/hostsigma.json`."""

from itertools import count

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = model.DataSourceRef("prometheus", "${datasource}")
JOB = '{job=~"$job"}'
HOST = '{job=~"$job",instance="$instance"}'
FEATURE = '{job=~"$job",instance="$instance",feature=~"$feature"}'
ids = count(1)


def panel(kind, title, span, height):
    return kind.Panel().id(next(ids)).title(title).datasource(SOURCE).span(span).height(height)


def thresholds(colour):
    steps = [model.Threshold(None, "green"), model.Threshold(1, colour)]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)


def settings(**values):
    return [model.DynamicConfigValue(key.replace("_", "."), value) for key, value in values.items()]


def number(title, expression, colour):
    return (
        panel(stat, title, 3, 4)
        .with_target(prometheus.Dataquery().ref_id("A").expr(expression).instant())
        .thresholds(thresholds(colour))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(styles.BigValueGraphMode.NONE)
    )


def graph(title, span, lines):
    built = panel(timeseries, title, span, 8).show_points(styles.VisibilityMode.NEVER)
    for ref, (legend, expression) in zip("ABCD", lines.items(), strict=False):
        built.with_target(prometheus.Dataquery().ref_id(ref).expr(expression).legend_format(legend).range())
    legend = common.VizLegendOptions().show_legend(True).display_mode(styles.LegendDisplayMode.LIST)
    return built.legend(legend.placement(styles.LegendPlacement.BOTTOM)).tooltip(
        common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI).sort(styles.SortOrder.DESCENDING)
    )


def scores(title, span, lines):
    dashed = common.GraphThresholdsStyleConfig().mode(styles.GraphTresholdsStyleMode.DASHED)
    built = graph(title, span, lines).description("1 is the threshold.").min(0).axis_soft_max(1.5)
    return built.thresholds(thresholds("purple")).thresholds_style(dashed)


def listing(title, span, **columns):
    """One row for each set of labels, and one column for each query. The first column sorts."""
    built = panel(table, title, span, 8).no_value("none")
    for name, expression in columns.items():
        query = prometheus.Dataquery().ref_id(name).expr(expression)
        built.with_target(query.instant().format(PromQueryFormat.TABLE))
    names = {"Value": next(iter(columns))} | {f"Value #{name}": name for name in columns}
    tidy = {"excludeByName": {"Time": True}, "renameByName": names}
    return (
        built.with_transformation(model.DataTransformerConfig("merge", options={}))
        .with_transformation(model.DataTransformerConfig("organize", options=tidy))
        .sort_by([common.TableSortByFieldState().display_name(names["Value"]).desc(True)])
        .unit("short")
    )


def soonest_first(built):
    return built.sort_by([common.TableSortByFieldState().display_name("left").desc(False)]).unit("s")


def leads(prefix, labels, selector):
    parts = ("score", "value", "expected")
    return {part: f"max by ({labels}) ({prefix}_feature_{part}{selector})" for part in parts}


def tier_names(first):
    """A harm at tier 1 has ended, where a host at tier 1 is an anomaly."""
    tiers = [("normal", "green"), (first, "purple"), ("warning", "orange"), ("critical", "red")]
    options = {str(tier): {"text": text, "color": colour} for tier, (text, colour) in enumerate(tiers)}
    return [{"type": "value", "options": options}]


def strangest(metric, selector):
    """The same ten series over the whole range: a plain topk would choose anew at every step."""
    return f"{metric}{selector} and topk(10, max_over_time({metric}{selector}[$__range] @ end()))"


def variable(name, series):
    return (
        dashboard.QueryVariable(name)
        .id(name)
        .datasource(SOURCE)
        .query(f"label_values({series}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def every(choice):
    return choice.multi(True).include_all(True).current(model.VariableOption(True, "All", "$__all"))


def overview():
    url = "/d/hostsigma?${datasource:queryparam}&${job:queryparam}&${__url_time_range}&var-instance="
    link = [{"title": "Show this host", "url": url + "${__value.text:percentencode}"}]
    harms = {
        part: f"max by (instance, kind, subject, feature) (hostsigma_incident_harm_{part}{JOB})"
        for part in ("tier", "value", "limit")
    }
    coloured = {"type": "color-text"}
    return [
        number("Hosts", f"count(hostsigma_anomaly{JOB})", "green"),
        number("Anomalous", f"sum(hostsigma_anomaly{JOB})", "purple"),
        number("Warning", f"sum(hostsigma_anomaly_warning{JOB})", "orange"),
        number("Critical", f"sum(hostsigma_anomaly_critical{JOB})", "red"),
        number("Down", f"sum(1 - up{JOB})", "red"),
        number("Not ready", f"sum(1 - hostsigma_ready{JOB})", "blue"),
        number("In maintenance", f"sum(hostsigma_maintenance{JOB})", "blue"),
        number(
            "Running out", f"count(count by (job, instance) (hostsigma_time_left_seconds{JOB}))", "orange"
        ).no_value("0"),
        listing("Harms, at their worst", 16, **harms)
        .override_by_name("instance", settings(links=link))
        .override_by_name("tier", settings(mappings=tier_names("ended"), custom_cellOptions=coloured)),
        soonest_first(
            listing("Time left", 8, left=f"min by (instance, feature) (hostsigma_time_left_seconds{JOB})")
        ).override_by_name("instance", settings(links=link)),
        scores("Strangest hosts", 12, {"{{instance}}": strangest("hostsigma_anomaly_score", JOB)}),
        listing(
            "Surprises, at their peak", 12, **leads("hostsigma_incident", "instance, feature", JOB)
        ).override_by_name("instance", settings(links=link)),
    ]


def fleet_hosts():
    """Two processes may judge the same host."""

    def each(name, labels=""):
        return f"max by (peer_group, peer_instance{labels}) (hostsigma_fleet_host_{name})"

    tier = " + ".join(each(flag) for flag in ("anomaly", "warning", "critical"))
    troubles = (
        f"{each('trouble_rank', ', trouble')} * 0 + on (peer_group, peer_instance) group_left () ({tier})"
    )
    return [
        number("Judged", f"sum({each('ready')})", "green"),
        number("Anomalous", f"sum({each('anomaly')})", "purple"),
        number("Warning", f"sum({each('warning')})", "orange"),
        number("Critical", f"sum({each('critical')})", "red"),
        number("Unknown", f"sum(1 - {each('ready')})", "red")
        .span(12)
        .description("Gone, or still learning."),
        listing("Stories", 7, hosts=f"count by (trouble) ({each('trouble_rank', ', trouble')})"),
        listing("Hosts in trouble", 10, tier=troubles).override_by_name(
            "tier", settings(mappings=tier_names("anomaly"), custom_cellOptions={"type": "color-text"})
        ),
        soonest_first(listing("Time left", 7, left=each("time_left_seconds", ", feature"))),
    ]


def peers():
    return [
        scores("Least like their peers", 9, {"{{peer_instance}}": strangest("hostsigma_peer_score", "")}),
        listing("Peer outliers", 9, **leads("hostsigma_peer", "peer_group, peer_instance, feature", "")),
        listing(
            "Groups",
            6,
            hosts="max by (peer_group) (hostsigma_fleet_group_hosts)",
            missing="max by (peer_group) (hostsigma_fleet_group_missing_hosts)",
            ready="max by (peer_group) (hostsigma_fleet_group_ready)",
        ),
    ]


def host():
    parts = ("value", "expected", "lower", "upper")
    grey = {"mode": "fixed", "fixedColor": "#8e8e8e"}
    band = (
        graph("$feature", 24, {part: f"hostsigma_feature_{part}{FEATURE}" for part in parts})
        .repeat("feature")
        .repeat_direction("h")
        .unit("short")
        .override_by_name("value", settings(color={"mode": "fixed", "fixedColor": "blue"}))
        .override_by_name("expected", settings(color=grey, custom_lineStyle={"fill": "dash"}))
        .override_by_name("lower", settings(color=grey, custom_lineWidth=0))
        .override_by_name(
            "upper",
            settings(color=grey, custom_lineWidth=0, custom_fillBelowTo="lower", custom_fillOpacity=20),
        )
    )
    flags = {"{{rule}}": f"max_over_time(hostsigma_rule_flag{HOST}[$__rate_interval])"}
    tier = " + ".join(
        f"max_over_time(hostsigma_anomaly{flag}{HOST}[$__rate_interval])"
        for flag in ("", "_warning", "_critical")
    )
    return [
        graph("Tier", 12, {"tier": tier})
        .description("A warning makes a ticket, and a critical pages.")
        .line_interpolation(styles.LineInterpolation.STEP_AFTER)
        .override_by_name("tier", settings(mappings=tier_names("anomaly")))
        .min(0)
        .max(3)
        .decimals(0),
        graph("Time left", 12, {"{{feature}}": f"hostsigma_time_left_seconds{HOST}"})
        .description("Until the ceiling is reached. Empty while nothing is forecast to run out.")
        .unit("s")
        .min(0),
        scores("Surprise", 12, {"score": f"max_over_time(hostsigma_anomaly_score{HOST}[$__rate_interval])"}),
        graph("Rules' flags", 12, flags)
        .description("Each rule's own opinion. Only the verdict alerts.")
        .line_interpolation(styles.LineInterpolation.STEP_AFTER)
        .stacking(common.StackingConfig().mode(styles.StackingMode.NORMAL))
        .fill_opacity(40)
        .decimals(0),
        band,
    ]


def build():
    incidents = dashboard.AnnotationQuery().name("The host's incidents").datasource(SOURCE)
    board = (
        dashboard.Dashboard("hostsigma")
        .uid("hostsigma")
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .annotation(incidents.icon_color("purple").expr(f"hostsigma_anomaly{HOST} == 1"))
        .with_variable(dashboard.DatasourceVariable("datasource").id("datasource").type("prometheus"))
        .with_variable(every(variable("job", "hostsigma_anomaly")))
        .with_variable(variable("instance", f"hostsigma_anomaly{JOB}"))
        .with_variable(every(variable("feature", f"hostsigma_feature_value{HOST}")))
    )
    for title, panels in {
        "All hosts": overview(),
        "Hosts that hostsigma fleet judges": fleet_hosts(),
        "Peers (hostsigma fleet)": peers(),
        "$instance": host(),
    }.items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for built in panels:
            board.with_panel(built)
    return board.build()


if __name__ == "__main__":
    print(JSONEncoder(sort_keys=True, indent=2).encode(build()))
