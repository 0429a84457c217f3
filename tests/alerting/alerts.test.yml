rule_files: [../../configs/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a lasting surprise explains itself, outlasts a missed scrape, and resolves
    interval: 1m
    external_labels: {runbook: "https://wiki.example.com/runbook", page: "https://%s:19973"}
    input_series:
      - {series: 'hostsigma_anomaly_warning{job="hostsigma",instance="a"}', values: 0x4 1x9 stale 1 0x9}
      - {series: 'hostsigma_incident_number{job="hostsigma",instance="a"}', values: _x5 1234567x9 stale 1234567 stale}
      - {series: 'hostsigma_incident_feature_score{job="hostsigma",instance="a",feature="cpu_busy_ratio"}', values: _x5 2x9 stale 2 stale}
      - {series: 'hostsigma_incident_feature_value{job="hostsigma",instance="a",feature="cpu_busy_ratio"}', values: _x5 0.9512x9 stale 0.9512 stale}
      - {series: 'hostsigma_incident_feature_expected{job="hostsigma",instance="a",feature="cpu_busy_ratio"}', values: _x5 0.12x9 stale 0.12 stale}
      - {series: 'hostsigma_incident_feature_score{job="hostsigma",instance="a",feature="a\"%s\\:bytes"}', values: _x5 3x9 stale 3 stale}
      - {series: 'hostsigma_incident_feature_value{job="hostsigma",instance="a",feature="a\"%s\\:bytes"}', values: _x5 25000000x9 stale 25000000 stale}
      - {series: 'hostsigma_incident_feature_expected{job="hostsigma",instance="a",feature="a\"%s\\:bytes"}', values: _x5 1200x9 stale 1200 stale}
      - {series: 'hostsigma_incident_process_ratio{job="hostsigma",instance="a",process="xz",unit="backup.service",resource="cpu"}', values: _x5 0.8x9 stale 0.8 stale}
      - {series: 'hostsigma_incident_feature_score{job="hostsigma",instance="b",feature="of_another_host"}', values: 9x20}
    alert_rule_test:
      - {eval_time: 6m, alertname: HostsigmaAnomaly}
      - eval_time: 7m
        alertname: HostsigmaAnomaly
        exp_alerts: &ticket
          - exp_labels: {job: hostsigma, instance: a, severity: warning}
            exp_annotations:
              summary: 'a: an unexplained change in a"%s\:bytes (incident 1234567)'
              description: |-
                a"%s\:bytes reached 25M, expected 1.2k.
                cpu_busy_ratio reached 0.951, expected 0.12.
                Top process by cpu: xz in backup.service, 80%.
                https://a:19973/incidents/1234567 has its record, as has `hostsigma incident 1234567` on the host.
              runbook_url: https://wiki.example.com/runbook#hostsigmaanomaly
      - {eval_time: 15m, alertname: HostsigmaAnomaly, exp_alerts: *ticket}
      - {eval_time: 15m, alertname: HostsigmaAnomalyCritical}
      - {eval_time: 20m, alertname: HostsigmaAnomaly, exp_alerts: *ticket}
      - {eval_time: 21m, alertname: HostsigmaAnomaly}

  - name: a leak that ends in a crash pages until the host is back, with its last words
    interval: 1m
    input_series:
      - {series: 'up{job="hostsigma",instance="a"}', values: 1x9 0x119 1x9}
      - {series: 'hostsigma_anomaly_warning{job="hostsigma",instance="a"}', values: 1x9 stale _x119 0x9}
      - {series: 'hostsigma_anomaly_critical{job="hostsigma",instance="a"}', values: 0x4 1x4 stale _x119 0x9}
      - {series: 'hostsigma_incident_number{job="hostsigma",instance="a"}', values: 7x9 stale}
      - {series: 'hostsigma_incident_harm_tier{job="hostsigma",instance="a",feature="memory_used_ratio",kind="exhaustion",subject="memory"}', values: 2x4 3x4 stale}
      - {series: 'hostsigma_incident_harm_value{job="hostsigma",instance="a",feature="memory_used_ratio",kind="exhaustion",subject="memory"}', values: 0.8+0.01x9 stale}
      - {series: 'hostsigma_incident_harm_limit{job="hostsigma",instance="a",feature="memory_used_ratio",kind="exhaustion",subject="memory"}', values: 1x9 stale}
      - {series: 'hostsigma_time_left_seconds{job="hostsigma",instance="a",feature="memory_used_ratio"}', values: 1200-60x9 stale}
      - {series: 'hostsigma_incident_feature_score{job="hostsigma",instance="a",feature="memory_used_ratio"}', values: 5x9 stale}
    alert_rule_test:
      - eval_time: 2h
        alertname: HostsigmaAnomalyCritical
        exp_alerts:
          - exp_labels: {job: hostsigma, instance: a, severity: critical}
            exp_annotations:
              summary: "a: memory runs out in about 11 min (incident 7), and now it does not answer"
              description: |-
                The host does not answer. This is the last that it told.
                Critical: memory runs out in about 11 min (memory_used_ratio 0.89 of 1).
                http://a/incidents/7 has its record, as has `hostsigma incident 7` on the host.
              runbook_url: docs/runbook.md#hostsigmaanomalycritical
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="HostsigmaAnomaly",instance="a"}', value: 1}
      # The ticket is not resolved by the page. Alertmanager holds it back.
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="HostsigmaAnomaly",instance="a"}', value: 1}
          - {labels: '{alertname="HostsigmaAnomalyCritical",instance="a"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 2h10m

  - name: a fault that passes through warning only pages; what is left of it later is a ticket
    interval: 1m
    input_series:
      - {series: 'hostsigma_anomaly_warning{job="hostsigma",instance="passing"}', values: 0 1x19 0x20}
      - {series: 'hostsigma_anomaly_critical{job="hostsigma",instance="passing"}', values: 0 0 1x9 0x28}
      - {series: 'hostsigma_anomaly_warning{job="hostsigma",instance="lingering"}', values: 0 1x39}
      - {series: 'hostsigma_anomaly_critical{job="hostsigma",instance="lingering"}', values: 0 0 1x9 0x28}
    promql_expr_test:
      - expr: count by (alertname, instance) (count_over_time(ALERTS{alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="HostsigmaAnomalyCritical",instance="passing"}', value: 1}
          - {labels: '{alertname="HostsigmaAnomalyCritical",instance="lingering"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="HostsigmaAnomaly",instance="lingering"}', value: 1}

  - name: a reboot after a page has resolved does not bring it back
    interval: 1m
    input_series:
      - {series: 'up{job="hostsigma",instance="a"}', values: 1x7 0x2}
      - {series: 'hostsigma_anomaly_critical{job="hostsigma",instance="a"}', values: 1 0x6 stale}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 9m

  - name: maintenance stops a ticket but no page, and a warning in one scrape is enough
    interval: 2m
    input_series:
      - {series: 'hostsigma_anomaly_warning{job="hostsigma",instance="brief"}', values: 1 0x4}
      - {series: 'hostsigma_anomaly_warning{job="hostsigma",instance="planned"}', values: 1 0x4}
      - {series: 'hostsigma_maintenance{job="hostsigma",instance="planned"}', values: 0 1x4}
      - {series: 'hostsigma_anomaly_warning{job="hostsigma",instance="filling"}', values: 1x5}
      - {series: 'hostsigma_anomaly_critical{job="hostsigma",instance="filling"}', values: 1x5}
      - {series: 'hostsigma_maintenance{job="hostsigma",instance="filling"}', values: 1x5}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="HostsigmaAnomaly",instance="brief"}', value: 1}
          - {labels: '{alertname="HostsigmaAnomalyCritical",instance="filling"}', value: 1}

  - name: hosts that upgrade packages are recorded and alert nobody, nor does a host that lives nearly full
    interval: 2m
    input_series:
      - {series: 'hostsigma_anomaly{job="hostsigma",instance="a"}', values: 1x20}
      - {series: 'hostsigma_anomaly{job="hostsigma",instance="b"}', values: 1x20}
      - {series: 'hostsigma_anomaly{job="hostsigma",instance="c"}', values: 1x20}
      - {series: 'hostsigma_anomaly{job="hostsigma",instance="d"}', values: 1x20}
      - {series: 'hostsigma_anomaly{job="hostsigma",instance="e"}', values: 1x20}
      - {series: 'hostsigma_feature_value{job="hostsigma",instance="a",feature="memory_used_ratio"}', values: 0.96x20}
      - {series: 'hostsigma_feature_value{job="hostsigma",instance="a",feature="filesystem_used_ratio"}', values: 0.96x20}
      - {series: 'hostsigma_incidents_total{job="hostsigma",instance="between-scrapes"}', values: 3 3 4x8}
      - {series: 'hostsigma_incidents_total{job="hostsigma",instance="restarted"}', values: 5 5 4x8}
      - {series: 'hostsigma_incidents_total{job="hostsigma",instance="planned"}', values: 3 3 4x8}
      - {series: 'hostsigma_maintenance{job="hostsigma",instance="planned"}', values: 0 0 1x8}
    promql_expr_test:
      - expr: count(instance:hostsigma_anomaly:recent)
        eval_time: 4m
        exp_samples: [{labels: "{}", value: 6}]
      - {expr: "count_over_time(ALERTS[40m])", eval_time: 40m}

  - name: each trouble of an agent raises its own alert, and no other
    interval: 1m
    input_series:
      - {series: 'up{job="hostsigma",instance="down"}', values: 1 0x200}
      - {series: 'hostsigma_last_sample_timestamp_seconds{job="hostsigma",instance="down"}', values: 7 stale}
      - {series: 'up{job="node",instance="not-ours"}', values: 0x200}
      - {series: 'up{job="hostsigma",instance="stalled"}', values: 1x200}
      - {series: 'hostsigma_last_sample_timestamp_seconds{job="hostsigma",instance="stalled"}', values: 7x200}
      - {series: 'up{job="hostsigma",instance="wrong-clock"}', values: 1x200}
      - {series: 'hostsigma_last_sample_timestamp_seconds{job="hostsigma",instance="wrong-clock"}', values: -3600+60x200}
      - {series: 'hostsigma_start_time_seconds{instance="restarting"}', values: 0+60x200}
      - {series: 'hostsigma_ready{instance="cold"}', values: 0x200}
      - {series: 'hostsigma_ready{instance="warm"}', values: 0x5 1x194}
      - {series: 'hostsigma_ready{instance="planned"}', values: 0x200}
      - {series: 'hostsigma_maintenance{instance="planned"}', values: 1x200}
      - {series: 'hostsigma_state_last_save_successful{instance="unsaved"}', values: 0x200}
      - {series: 'hostsigma_state_last_load_successful{instance="unloaded"}', values: 0x200}
      - {series: 'hostsigma_start_time_seconds{instance="unloaded"}', values: 0x200}
      - {series: 'hostsigma_collector_success{instance="blind",collector="disk"}', values: 0x14 1 0x184}
      - {series: 'hostsigma_collector_success{instance="hiccup",collector="disk"}', values: 1x18 0 0 1x179}
      - {series: 'hostsigma_config_last_reload_successful{instance="misconfigured"}', values: 0x200}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="HostsigmaDown",instance="down"}', value: 1}
          - {labels: '{alertname="HostsigmaStalled",instance="stalled"}', value: 1}
          - {labels: '{alertname="HostsigmaRestarting",instance="restarting"}', value: 1}
          - {labels: '{alertname="HostsigmaStateNotLoaded",instance="unloaded"}', value: 1}
          - {labels: '{alertname="HostsigmaCollectorFailing",instance="blind"}', value: 1}
          - {labels: '{alertname="HostsigmaReloadFailed",instance="misconfigured"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing",alertname=~".*(State|Ready).*"})
        eval_time: 3h1m
        exp_samples:
          - {labels: '{alertname="HostsigmaNeverReady",instance="cold"}', value: 1}
          - {labels: '{alertname="HostsigmaStateNotSaved",instance="unsaved"}', value: 1}
