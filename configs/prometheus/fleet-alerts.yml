# Alerts for `hostsigma fleet`. Load alerts.yml too: its HostsigmaDown covers the fleet process.
groups:
  - name: hostsigma-fleet
    rules:
      # The flag is already sustained, so there is no `for`.
      - alert: HostsigmaPeerOutlier
        expr: last_over_time(hostsigma_peer_anomaly[5m]) == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.peer_instance }} is unlike its peers in {{ $labels.peer_group }}"
          description: |-
            {{- define "figure" }}{{ range query . }}
              {{- if ge .Value 999.5 }}{{ humanize .Value }}{{ else }}{{ printf "%.3g" .Value }}{{ end }}
            {{- end }}{{ end }}
            {{- $host := printf "instance=%q,peer_group=%q,peer_instance=%q" $labels.instance $labels.peer_group $labels.peer_instance }}
            {{- range printf "sort_desc(hostsigma_peer_feature_score{%s})" $host | query }}
              {{- $lead := printf "{%s,feature=%q}" $host .Labels.feature }}
              {{- .Labels.feature }} is {{ template "figure" print "hostsigma_peer_feature_value" $lead }}
              {{- "" }}, against {{ template "figure" print "hostsigma_peer_feature_expected" $lead }} on its peers.{{ "\n" }}
            {{- end }}
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmapeeroutlier'

      - alert: HostsigmaFleetBlind
        expr: changes(hostsigma_fleet_last_success_timestamp_seconds[10m]) == 0 and up == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "hostsigma fleet on {{ $labels.instance }} gets no usable answer from its Prometheus"
          description: Peer flags stay as they were until it does.
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmafleetblind'

      - alert: HostsigmaFleetHostsMissing
        expr: |
          hostsigma_fleet_group_missing_hosts >= 3
          and
          hostsigma_fleet_group_missing_hosts / (hostsigma_fleet_group_missing_hosts + hostsigma_fleet_group_hosts) >= 0.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} hosts of {{ $labels.peer_group }} have gone from Prometheus's answers"
          description: That is half of the group or more. They are not being judged.
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmafleethostsmissing'
