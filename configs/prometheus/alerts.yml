# Alerts for hosts that run hostsigma. They assume a job whose name contains "hostsigma", scraped at least
# every 2 minutes. To make the runbook links lead to your copy, set the external label `runbook`.
groups:
  - name: hostsigma-verdict
    rules:
      # The counter catches an incident that came and went between two scrapes, and last_over_time keeps
      # the alert up while a struggling host misses some.
      - record: instance:hostsigma_anomaly:recent
        expr: |
          (
            last_over_time(hostsigma_anomaly[5m]) == 1
            or
            last_over_time(hostsigma_incidents_total[5m]) - min_over_time(hostsigma_incidents_total[5m]) > 0
          )
          unless hostsigma_maintenance == 1

      - alert: HostsigmaAnomaly
        expr: instance:hostsigma_anomaly:recent
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is behaving unusually"
          description: &explanation |-
            {{- define "figure" }}{{ range query . }}
              {{- if ge .Value 999.5 }}{{ humanize .Value }}{{ else }}{{ printf "%.3g" .Value }}{{ end }}
            {{- end }}{{ end }}
            {{- $host := printf "job=%q,instance=%q" $labels.job $labels.instance }}
            {{- $open := printf "sort_desc(hostsigma_incident_feature_score{%s})" $host }}
            {{- $ended := printf "sort_desc(topk(3, last_over_time(hostsigma_incident_feature_score{%s}[5m])))" $host }}
            {{- range or (query $open) (query $ended) }}
              {{- $lead := printf "{%s,feature=%q}[5m]" $host .Labels.feature }}
              {{- $seen := printf "last_over_time(hostsigma_incident_feature_value%s)" $lead }}
              {{- $expected := printf "last_over_time(hostsigma_incident_feature_expected%s)" $lead }}
              {{- .Labels.feature }} reached {{ template "figure" $seen }}, expected {{ template "figure" $expected }}.{{ "\n" }}
            {{- else }}The incident ended between two scrapes: `hostsigma status` on the host describes it.{{ "\n" }}
            {{- end }}
            {{- range printf "sort_desc(topk by (resource) (1, hostsigma_incident_process_ratio{%s}))" $host | query }}
              {{- "" }}Top process by {{ .Labels.resource }}: {{ .Labels.process }}
              {{- with .Labels.unit }} in {{ . }}{{ end }}, {{ humanizePercentage .Value }}.{{ "\n" }}
            {{- end }}
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmaanomaly'

      - alert: HostsigmaAnomalyCritical
        expr: last_over_time(hostsigma_anomaly_critical[5m]) == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is far from its usual behaviour"
          description: *explanation
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmaanomalycritical'

      - alert: HostsigmaWidespreadAnomaly
        expr: |
          count by (job) (instance:hostsigma_anomaly:recent) >= 5
          and
          count by (job) (instance:hostsigma_anomaly:recent) / count by (job) (last_over_time(hostsigma_anomaly[5m])) >= 0.25
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} hosts of {{ $labels.job }} are behaving unusually at once"
          description: |-
            Look for a shared cause.
            {{- range printf "sort_desc(topk(3, count by (feature) (hostsigma_incident_feature_score{job=%q})))" $labels.job | query }}
            {{ .Labels.feature }} leads on {{ .Value }} of them.
            {{- end }}
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmawidespreadanomaly'

  # A detector gets used to a disk that fills slowly enough. These limits never do.
  - name: hostsigma-limits
    rules:
      - alert: HostsigmaDiskNearlyFull
        expr: hostsigma_feature_value{feature=~"(.*:)?filesystem_(inodes_)?used_ratio"} > 0.9
        for: 15m
        labels:
          severity: warning
        annotations: &disk
          summary: "A filesystem of {{ $labels.instance }} is {{ humanizePercentage $value }} full"
          description: '{{ $labels.feature }} is {{ printf "%.3g" $value }}.'
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmadisknearlyfull'

      - alert: HostsigmaDiskNearlyFull
        expr: hostsigma_feature_value{feature=~"(.*:)?filesystem_(inodes_)?used_ratio"} > 0.97
        for: 2m
        labels:
          severity: critical
        annotations: *disk

      - alert: HostsigmaMemoryExhausted
        expr: last_over_time(hostsigma_feature_value{feature="memory_used_ratio"}[5m]) > 0.95
        for: 6m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is running out of memory"
          description: "{{ humanizePercentage $value }} is in use, not counting caches that can be freed."
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmamemoryexhausted'

  - name: hostsigma-health
    rules:
      - alert: HostsigmaDown
        expr: up{job=~".*hostsigma.*"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "hostsigma on {{ $labels.instance }} cannot be scraped"
          description: The agent, the host or the way to it is down, so no anomaly there would alert.
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmadown'

      # Not a comparison with time(), which a wrong clock on the host would fool.
      - alert: HostsigmaStalled
        expr: changes(hostsigma_last_sample_timestamp_seconds[5m]) == 0 and up == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "hostsigma on {{ $labels.instance }} has stopped sampling"
          description: It still answers scrapes, but with an old verdict.
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmastalled'

      - alert: HostsigmaRestarting
        expr: changes(hostsigma_start_time_seconds[30m]) > 3
        labels:
          severity: warning
        annotations:
          summary: "hostsigma on {{ $labels.instance }} keeps restarting"
          description: It started {{ $value }} times in 30 minutes.
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmarestarting'

      - alert: HostsigmaNeverReady
        expr: hostsigma_ready == 0 unless hostsigma_maintenance == 1
        for: 3h
        labels:
          severity: warning
        annotations:
          summary: "hostsigma on {{ $labels.instance }} is still warming up"
          description: It has given no verdict for 3 hours.
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmaneverready'

      - alert: HostsigmaStateNotSaved
        expr: hostsigma_state_last_save_successful == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "hostsigma on {{ $labels.instance }} cannot save its state"
          description: It still judges the host, but a restart would lose what it has learned since the last save.
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmastatenotsaved'

      - alert: HostsigmaStateNotLoaded
        expr: hostsigma_state_last_load_successful == 0 and time() - hostsigma_start_time_seconds < 3600
        labels:
          severity: warning
        annotations:
          summary: "hostsigma on {{ $labels.instance }} could not use its saved state"
          description: It is learning the host afresh.
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmastatenotloaded'

      - alert: HostsigmaCollectorFailing
        expr: avg_over_time(hostsigma_collector_success[10m]) < 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "hostsigma on {{ $labels.instance }} cannot read {{ $labels.collector }}"
          description: That collector's features are missing, so neither the verdict nor the limits see them.
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmacollectorfailing'

      - alert: HostsigmaReloadFailed
        expr: hostsigma_config_last_reload_successful == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "hostsigma on {{ $labels.instance }} refused its new config"
          description: It runs on with the old one, but would not start again.
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmareloadfailed'
