rule_files: [../../configs/prometheus/fleet-alerts.yml]
evaluation_interval: 1m

tests:
  - name: an outlier is named, with its values and its group's
    interval: 1m
    input_series:
      - {series: 'hostsigma_peer_anomaly{instance="f",peer_group="job=node",peer_instance="a"}', values: 0 1 0}
      - {series: 'hostsigma_peer_anomaly{instance="f",peer_group="job=node",peer_instance="b"}', values: 0 0 0}
      - {series: 'hostsigma_peer_feature_score{instance="f",peer_group="job=node",peer_instance="a",feature="cpu_busy_ratio"}', values: _ 2 stale}
      - {series: 'hostsigma_peer_feature_value{instance="f",peer_group="job=node",peer_instance="a",feature="cpu_busy_ratio"}', values: _ 0.9 stale}
      - {series: 'hostsigma_peer_feature_expected{instance="f",peer_group="job=node",peer_instance="a",feature="cpu_busy_ratio"}', values: _ 0.3 stale}
    alert_rule_test:
      - eval_time: 1m
        alertname: HostsigmaPeerOutlier
        exp_alerts:
          - exp_labels: {instance: f, peer_group: job=node, peer_instance: a, severity: warning}
            exp_annotations:
              summary: a is unlike its peers in job=node
              description: |
                cpu_busy_ratio is 0.9, against 0.3 on its peers.
              runbook_url: docs/runbook.md#hostsigmapeeroutlier
      - {eval_time: 2m, alertname: HostsigmaPeerOutlier}

  - name: no answers, and answers that lack most of a group
    interval: 1m
    input_series:
      - {series: 'up{instance="blind"}', values: 1x20}
      - {series: 'hostsigma_fleet_last_success_timestamp_seconds{instance="blind"}', values: 0x20}
      - {series: 'up{instance="f"}', values: 1x20}
      - {series: 'hostsigma_fleet_last_success_timestamp_seconds{instance="f"}', values: 0+60x20}
      - {series: 'hostsigma_fleet_group_hosts{instance="f",peer_group="lost"}', values: 40x20}
      - {series: 'hostsigma_fleet_group_missing_hosts{instance="f",peer_group="lost"}', values: 60x20}
      - {series: 'hostsigma_fleet_group_hosts{instance="f",peer_group="scaled-in"}', values: 90x20}
      - {series: 'hostsigma_fleet_group_missing_hosts{instance="f",peer_group="scaled-in"}', values: 10x20}
    promql_expr_test:
      - expr: count by (alertname, instance, peer_group) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="HostsigmaFleetBlind",instance="blind"}', value: 1}
          - {labels: '{alertname="HostsigmaFleetHostsMissing",instance="f",peer_group="lost"}', value: 1}

  - name: a host without an agent gets a ticket and then a page, which outlasts its crash
    interval: 1m
    input_series:
      - {series: 'hostsigma_fleet_host_ready{job="f",instance="f",peer_group="g",peer_instance="a:9100"}', values: 1x11 0x9}
      - {series: 'hostsigma_fleet_host_warning{job="f",instance="f",peer_group="g",peer_instance="a:9100"}', values: 0 1x20}
      - {series: 'hostsigma_fleet_host_critical{job="f",instance="f",peer_group="g",peer_instance="a:9100"}', values: 0x9 1x10}
      - {series: 'hostsigma_fleet_host_trouble_rank{peer_group="g",peer_instance="a:9100",feature="memory_used_ratio",trouble="memory is running out"}', values: _ 1x20}
      - {series: 'hostsigma_fleet_host_trouble_rank{peer_group="g",peer_instance="a:9100",feature="swap_in_bytes_per_second",trouble="work is waiting for memory"}', values: _x10 2x10}
      - {series: 'hostsigma_fleet_host_trouble_value{peer_group="g",peer_instance="a:9100",feature="memory_used_ratio"}', values: _ 0.75x8 0.9x10}
      - {series: 'hostsigma_fleet_host_trouble_value{peer_group="g",peer_instance="a:9100",feature="swap_in_bytes_per_second"}', values: _x10 2000000x10}
      - {series: 'hostsigma_fleet_host_time_left_seconds{peer_group="g",peer_instance="a:9100",feature="memory_used_ratio"}', values: _ 7210x8 250x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: HostsigmaFleetHostWarning}
      - eval_time: 3m
        alertname: HostsigmaFleetHostWarning
        exp_alerts:
          - exp_labels: {job: f, instance: "a:9100", machine: a, peer_group: g, peer_instance: "a:9100", severity: warning}
            exp_annotations:
              summary: "a:9100: memory is running out, in about 2h"
              description: |-
                memory is running out (memory_used_ratio 0.75).
                `hostsigma fleet` judged this from Prometheus, which does not show the service behind it.
              runbook_url: docs/runbook.md#hostsigmafleethostwarning
      - {eval_time: 9m, alertname: HostsigmaFleetHostCritical}
      - eval_time: 19m
        alertname: HostsigmaFleetHostCritical
        exp_alerts:
          - exp_labels: {job: f, instance: "a:9100", machine: a, peer_group: g, peer_instance: "a:9100", severity: critical}
            exp_annotations:
              summary: "a:9100: memory is running out, in about 4m; it cannot be judged now"
              description: |-
                memory is running out (memory_used_ratio 0.9).
                work is waiting for memory (swap_in_bytes_per_second 2M).
                `hostsigma fleet` judged this from Prometheus, which does not show the service behind it.
              runbook_url: docs/runbook.md#hostsigmafleethostcritical

  - name: a host is told of once, by its agent for as long as that can
    interval: 1m
    input_series:
      - {series: 'hostsigma_fleet_host_critical{instance="f",peer_group="g",peer_instance="both:9100"}', values: 1x20}
      - {series: 'hostsigma_ready{instance="both:19973"}', values: 1x20}
      - {series: 'hostsigma_fleet_host_critical{instance="f",peer_group="g",peer_instance="crashed:9100"}', values: 1x20}
      - {series: 'instance:hostsigma_anomaly_critical:last_seen{instance="crashed:19973"}', values: 60x20}
      - {series: 'hostsigma_fleet_host_critical{instance="f",peer_group="g",peer_instance="agent-died:9100"}', values: 1x20}
      - {series: 'hostsigma_ready{instance="agent-died:19973"}', values: 1 stale}
      - {series: 'instance:hostsigma_anomaly_warning:last_seen{instance="agent-died:19973"}', values: 60x20}
      - {series: 'hostsigma_fleet_host_warning{instance="f",peer_group="g",peer_instance="planned"}', values: 1x20}
      - {series: 'hostsigma_maintenance{instance="planned:19973"}', values: 1x20}
      - {series: 'hostsigma_fleet_host_warning{instance="f",peer_group="g",peer_instance="[::2]:9100"}', values: 1x20}
      - {series: 'hostsigma_fleet_host_warning{instance="spare",peer_group="g",peer_instance="[::2]:9100"}', values: 1x20}
      - {series: 'hostsigma_ready{instance="[::3]:19973"}', values: 1x20}
      - {series: 'hostsigma_fleet_host_warning{instance="f",peer_group="g",peer_instance="eased"}', values: 1x20}
      - {series: 'hostsigma_fleet_host_critical{instance="f",peer_group="g",peer_instance="eased"}', values: 1 0x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HostsigmaFleetHostCritical",instance="agent-died:9100"}', value: 1}
          - {labels: '{alertname="HostsigmaFleetHostWarning",instance="[::2]:9100"}', value: 1}
