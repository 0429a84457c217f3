rule_files: [../../configs/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: an incident explains itself, outlasts a missed scrape, and resolves
    interval: 1m
    external_labels: {runbook: "https://wiki.example.com/runbook"}
    input_series:
      - {series: 'hostsigma_anomaly{job="hostsigma",instance="a"}', values: 0x4 1x9 stale 1 0x9}
      - {series: 'hostsigma_anomaly_critical{job="hostsigma",instance="a"}', values: 0x9 1x4 stale 1 0x9}
      - {series: 'hostsigma_incidents_total{job="hostsigma",instance="a"}', values: 0x4 1x9 stale 1x10}
      - {series: 'hostsigma_incident_feature_score{job="hostsigma",instance="a",feature="cpu_busy_ratio"}', values: _x5 2x9 stale 2 stale}
      - {series: 'hostsigma_incident_feature_value{job="hostsigma",instance="a",feature="cpu_busy_ratio"}', values: _x5 0.9512x9 stale 0.9512 stale}
      - {series: 'hostsigma_incident_feature_expected{job="hostsigma",instance="a",feature="cpu_busy_ratio"}', values: _x5 0.12x9 stale 0.12 stale}
      - {series: 'hostsigma_incident_feature_score{job="hostsigma",instance="a",feature="a\"%s\\:bytes"}', values: _x5 3x9 stale 3 stale}
      - {series: 'hostsigma_incident_feature_value{job="hostsigma",instance="a",feature="a\"%s\\:bytes"}', values: _x5 25000000x9 stale 25000000 stale}
      - {series: 'hostsigma_incident_feature_expected{job="hostsigma",instance="a",feature="a\"%s\\:bytes"}', values: _x5 1200x9 stale 1200 stale}
      - {series: 'hostsigma_incident_process_ratio{job="hostsigma",instance="a",process="xz",unit="backup.service",resource="cpu"}', values: _x5 0.8x4 stale}
      - {series: 'hostsigma_incident_feature_score{job="hostsigma",instance="b",feature="of_another_host"}', values: 9x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: HostsigmaAnomaly}
      - eval_time: 5m
        alertname: HostsigmaAnomaly
        exp_alerts:
          - exp_labels: {job: hostsigma, instance: a, severity: warning}
            exp_annotations:
              summary: a is behaving unusually
              description: |
                a"%s\:bytes reached 25M, expected 1.2k.
                cpu_busy_ratio reached 0.951, expected 0.12.
                Top process by cpu: xz in backup.service, 80%.
              runbook_url: https://wiki.example.com/runbook#hostsigmaanomaly
      - {eval_time: 9m, alertname: HostsigmaAnomalyCritical}
      - eval_time: 15m
        alertname: HostsigmaAnomalyCritical
        exp_alerts:
          - exp_labels: {job: hostsigma, instance: a, severity: critical}
            exp_annotations:
              summary: a is far from its usual behaviour
              description: |
                a"%s\:bytes reached 25M, expected 1.2k.
                cpu_busy_ratio reached 0.951, expected 0.12.
              runbook_url: https://wiki.example.com/runbook#hostsigmaanomalycritical
      - {eval_time: 17m, alertname: HostsigmaAnomaly}
      - {eval_time: 17m, alertname: HostsigmaAnomalyCritical}

  - name: an incident between two scrapes alerts; a counter that falls back, or maintenance, does not
    interval: 2m
    input_series:
      - {series: 'hostsigma_anomaly{job="hostsigma",instance="a"}', values: 0x10}
      - {series: 'hostsigma_incidents_total{job="hostsigma",instance="a"}', values: 3 3 4x8}
      - {series: 'hostsigma_incidents_total{job="hostsigma",instance="restarted"}', values: 5 5 4x8}
      - {series: 'hostsigma_incidents_total{job="hostsigma",instance="planned"}', values: 3 3 4x8}
      - {series: 'hostsigma_maintenance{job="hostsigma",instance="planned"}', values: 0 0 1x8}
    alert_rule_test:
      - eval_time: 4m
        alertname: HostsigmaAnomaly
        exp_alerts:
          - exp_labels: {job: hostsigma, instance: a, severity: warning}
            exp_annotations:
              summary: a is behaving unusually
              description: |
                The incident ended between two scrapes: `hostsigma status` on the host describes it.
              runbook_url: docs/runbook.md#hostsigmaanomaly
      - {eval_time: 8m, alertname: HostsigmaAnomaly}

  - name: a widespread anomaly takes five hosts
    interval: 1m
    input_series:
      - {series: 'hostsigma_anomaly{job="hostsigma",instance="a"}', values: 1x3}
      - {series: 'hostsigma_anomaly{job="hostsigma",instance="b"}', values: 1x3}
      - {series: 'hostsigma_anomaly{job="hostsigma",instance="c"}', values: 1x3}
      - {series: 'hostsigma_anomaly{job="hostsigma",instance="d"}', values: 1x3}
      - {series: 'hostsigma_anomaly{job="hostsigma",instance="e"}', values: 0 0 1 1}
      - {series: 'hostsigma_incident_feature_score{job="hostsigma",instance="a",feature="cpu_steal_ratio"}', values: 2x3}
      - {series: 'hostsigma_incident_feature_score{job="hostsigma",instance="b",feature="cpu_steal_ratio"}', values: 2x3}
    alert_rule_test:
      - {eval_time: 1m, alertname: HostsigmaWidespreadAnomaly}
      - eval_time: 2m
        alertname: HostsigmaWidespreadAnomaly
        exp_alerts:
          - exp_labels: {job: hostsigma, severity: critical}
            exp_annotations:
              summary: 5 hosts of hostsigma are behaving unusually at once
              description: |-
                Look for a shared cause.
                cpu_steal_ratio leads on 2 of them.
              runbook_url: docs/runbook.md#hostsigmawidespreadanomaly

  - name: the limits hold while the verdict is quiet
    interval: 1m
    input_series:
      - {series: 'hostsigma_feature_value{instance="a",feature="filesystem_used_ratio"}', values: 0.92x20}
      - {series: 'hostsigma_feature_value{instance="b",feature="/var:filesystem_inodes_used_ratio"}', values: 0.5x9 0.99x10}
      - {series: 'hostsigma_feature_value{instance="c",feature="filesystem_used_ratio"}', values: 0.89x20}
      - {series: 'hostsigma_feature_value{instance="a",feature="memory_used_ratio"}', values: 0.97x3 stale 0.97x15}
      - {series: 'hostsigma_feature_value{instance="brief",feature="memory_used_ratio"}', values: 0.99x2 0.5x17}
      - {series: 'hostsigma_feature_value{instance="a",feature="cpu_busy_ratio"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 11m, alertname: HostsigmaDiskNearlyFull}
      - eval_time: 15m
        alertname: HostsigmaDiskNearlyFull
        exp_alerts:
          - exp_labels: {instance: a, feature: filesystem_used_ratio, severity: warning}
            exp_annotations:
              summary: A filesystem of a is 92% full
              description: filesystem_used_ratio is 0.92.
              runbook_url: docs/runbook.md#hostsigmadisknearlyfull
          - exp_labels: {instance: b, feature: "/var:filesystem_inodes_used_ratio", severity: critical}
            exp_annotations:
              summary: A filesystem of b is 99% full
              description: /var:filesystem_inodes_used_ratio is 0.99.
              runbook_url: docs/runbook.md#hostsigmadisknearlyfull
      - eval_time: 6m
        alertname: HostsigmaMemoryExhausted
        exp_alerts:
          - exp_labels: {instance: a, feature: memory_used_ratio, severity: critical}
            exp_annotations:
              summary: a is running out of memory
              description: 97% is in use, not counting caches that can be freed.
              runbook_url: docs/runbook.md#hostsigmamemoryexhausted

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
