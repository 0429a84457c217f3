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
