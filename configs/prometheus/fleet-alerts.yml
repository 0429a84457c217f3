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
          description: Flags stay as they were until it does.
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

  # For `fleet.judge_hosts`. A host with an agent of its own is left to that, while the agent works or its
  # alert lasts. The two are matched by `machine`: the instance without its port. If your agents and
  # exporters go by different names, change how the first two rules make that label.
  - name: hostsigma-fleet-hosts
    rules:
      - record: machine:hostsigma_agent_tells:tier
        expr: |
          max by (machine) (label_replace(
            3 * (max_over_time(hostsigma_ready[5m]) == 1 or hostsigma_maintenance == 1)
            or 3 * sgn(instance:hostsigma_anomaly_critical:last_seen)
            or 2 * sgn(instance:hostsigma_anomaly_warning:last_seen),
            "machine", "$1", "instance", "(.+?)(:[0-9]+)?"
          ))

      # 2 for a warning and 3 for critical. It is kept for 5 minutes, so that a fault that flickers is one alert.
      - record: instance:hostsigma_fleet_host_tier:recent
        expr: |
          label_replace(label_replace(
            max by (job, peer_group, peer_instance) (
              3 * (max_over_time(hostsigma_fleet_host_critical[5m]) == 1)
              or 2 * (max_over_time(hostsigma_fleet_host_warning[5m]) == 1)
            ),
            "instance", "$1", "peer_instance", "(.+)"), "machine", "$1", "peer_instance", "(.+?)(:[0-9]+)?"
          )

      # As with the agent's, a ticket waits a little, and none begins soon after a page.
      - alert: HostsigmaFleetHostWarning
        expr: |
          instance:hostsigma_fleet_host_tier:recent
          unless on (machine) machine:hostsigma_agent_tells:tier
          unless on (peer_group, peer_instance) (
            max_over_time(instance:hostsigma_fleet_host_tier:recent[15m]) == 3
            unless on (peer_group, peer_instance) ALERTS{alertname="HostsigmaFleetHostWarning",alertstate="firing"}
          )
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: &summary |-
            {{- $host := printf "peer_group=%q,peer_instance=%q" $labels.peer_group $labels.peer_instance }}
            {{- $labels.instance }}
            {{- range printf "topk(1, hostsigma_fleet_host_trouble_rank{%s} == 1 or on () last_over_time(hostsigma_fleet_host_trouble_rank{%[1]s}[5m]) == 1)" $host | query }}: {{ .Labels.trouble }}
              {{- range printf "clamp_min(round(min(hostsigma_fleet_host_time_left_seconds{%s,feature=%q}), 60), 60)" $host .Labels.feature | query }}, in about {{ humanizeDuration .Value | reReplaceAll "( 0[hms])+$" "" }}{{ end }}
            {{- end }}
            {{- if printf "max(hostsigma_fleet_host_ready{%s}) == 0" $host | query }}; it cannot be judged now{{ end }}
          description: &description |-
            {{- $host := printf "peer_group=%q,peer_instance=%q" $labels.peer_group $labels.peer_instance }}
            {{- range printf "sort(min by (feature, trouble) (hostsigma_fleet_host_trouble_rank{%s}))" $host | query }}
              {{- .Labels.trouble }} ({{ .Labels.feature }}
              {{- range printf "max(hostsigma_fleet_host_trouble_value{%s,feature=%q})" $host .Labels.feature | query }}
                {{- if ge .Value 999.5 }} {{ humanize .Value }}{{ else }} {{ printf "%.3g" .Value }}{{ end }}
              {{- end }}).{{ "\n" }}
            {{- end }}
            {{- "" }}`hostsigma fleet` judged this from Prometheus, which does not show the service behind it.
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmafleethostwarning'

      - alert: HostsigmaFleetHostCritical
        expr: |
          instance:hostsigma_fleet_host_tier:recent == 3
          unless on (machine) machine:hostsigma_agent_tells:tier == 3
        labels:
          severity: critical
        annotations:
          summary: *summary
          description: *description
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmafleethostcritical'
