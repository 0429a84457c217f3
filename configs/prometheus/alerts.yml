# Alerts for hosts that run hostsigma. They assume a job whose name contains "hostsigma", scraped and
# evaluated at least every 2 minutes. The external label `runbook` makes the links lead to your copy, and
# `page`, such as "https://%s", says how an instance's own page is reached.
groups:
  - name: hostsigma-verdict
    rules:
      # Hosts with an incident of any tier, for queries: a plain anomaly alerts nobody. The counter catches
      # one that came and went between two scrapes.
      - record: instance:hostsigma_anomaly:recent
        expr: |
          (
            last_over_time(hostsigma_anomaly[5m]) == 1
            or
            last_over_time(hostsigma_incidents_total[5m]) - min_over_time(hostsigma_incidents_total[5m]) > 0
          )
          unless hostsigma_maintenance == 1

      # The time of the last scrape that showed the tier. It is kept for 5 minutes, so that a fault that
      # flickers is one alert, and for as long as the host is down, since a crash is no recovery.
      - record: instance:hostsigma_anomaly_warning:last_seen
        expr: |
          timestamp(hostsigma_anomaly_warning) and hostsigma_anomaly_warning == 1
          or instance:hostsigma_anomaly_warning:last_seen > time() - 5 * 60
          or instance:hostsigma_anomaly_warning:last_seen and on (job, instance) up == 0

      - record: instance:hostsigma_anomaly_critical:last_seen
        expr: |
          timestamp(hostsigma_anomaly_critical) and hostsigma_anomaly_critical == 1
          or instance:hostsigma_anomaly_critical:last_seen > time() - 5 * 60
          or instance:hostsigma_anomaly_critical:last_seen and on (job, instance) up == 0

      # A fault is mild on its way up to a page and on its way down, so a ticket waits a little, and none
      # begins soon after a page. One that is already open stays, or it would be reported as resolved.
      - alert: HostsigmaAnomaly
        expr: |
          instance:hostsigma_anomaly_warning:last_seen
          unless on (job, instance) hostsigma_maintenance == 1
          unless on (job, instance) (
            last_over_time(instance:hostsigma_anomaly_critical:last_seen[15m])
            unless on (job, instance) ALERTS{alertname="HostsigmaAnomaly",alertstate="firing"}
          )
        for: 2m
        labels:
          severity: warning
        # Both texts read the scrape at $value. Annotations cannot share a template, so they begin alike.
        annotations:
          summary: &summary |-
            {{- $host := printf "job=%q,instance=%q" $labels.job $labels.instance }}
            {{- $then := printf "{%s} @ %.3f" $host $value }}
            {{- $tiers := print "hostsigma_incident_harm_tier" $then }}
            {{- /* By tier. Within one, what is full comes first, and then what runs out soonest. */}}
            {{- $nearest := printf "%s + 0.5 - on (feature) group_left hostsigma_time_left_seconds%s / 1e6" $tiers $then }}
            {{- $full := printf "hostsigma_incident_harm_tier{%s,kind='exhaustion'} @ %.3f + 0.5" $host $value }}
            {{- $harms := printf "sort_desc(%s or %s or %s)" $nearest $full $tiers | query }}
            {{- define "harm" }}
              {{- $own := printf "{job=%q,instance=%q,feature=%q} @ %.3f" .arg0.Labels.job .arg0.Labels.instance .arg0.Labels.feature .arg1 }}
              {{- $share := printf "hostsigma_incident_harm_value%s / hostsigma_incident_harm_limit%[1]s" $own }}
              {{- $left := print "hostsigma_time_left_seconds" $own }}
              {{- $kind := .arg0.Labels.kind }}{{ $subject := .arg0.Labels.subject }}{{ $is := "is" }}{{ $has := "has" }}
              {{- if lt .arg0.Value 2.0 }}{{ $is = "was" }}{{ $has = "had" }}{{ end }}
              {{- if eq $kind "saturation" }}work {{ $is }} waiting for {{ $subject }}
              {{- else if eq $kind "errors" }}work {{ $is }} being lost to {{ $subject }}
              {{- else if eq $kind "damage" }}there {{ $is }} {{ $subject }}
              {{- else if eq $kind "silence" }}{{ $subject }} {{ $has }} fallen to {{ printf "round(100 * %s)" $share | query | first | value }}% of what is usual
              {{- else if query $left }}{{ $subject }} runs out in about {{ "" }}
                {{- with printf "round((%s >= 2 * 86400) / 86400)" $left | query }}{{ first . | value }} days
                {{- else }}{{ with printf "round((%s >= 1.5 * 3600) / 3600)" $left | query }}{{ first . | value }} h
                {{- else }}{{ printf "round(%s / 60 > 15, 5) or clamp_min(round(%[1]s / 60), 1)" $left | query | first | value }} min
                {{- end }}{{ end }}
              {{- else if print $share " >= 1" | query }}{{ $subject }} {{ $is }} used up
              {{- else if eq $is "is" }}{{ $subject }} is nearly used up
              {{- else }}{{ $subject }} was running out
              {{- end }}
            {{- end }}
            {{- $labels.instance }}{{ ": " }}
            {{- with $harms }}{{ template "harm" args (first .) $value }}
            {{- else }}an unexplained change
              {{- range printf "topk(1, hostsigma_incident_feature_score%s)" $then | query }} in {{ .Labels.feature }}{{ end }}
            {{- end }}
            {{- range printf "hostsigma_incident_cause_rank%s == 1" $then | query }}
              {{- if eq .Labels.change "killed" }}; the victim is {{ .Labels.service }}
              {{- else if eq .Labels.change "stopped" }}; {{ .Labels.service }} stopped
              {{- else }}; look at {{ .Labels.service }}{{ end }}
            {{- end }}
            {{- range print "hostsigma_incident_number" $then | query }} (incident {{ printf "%.0f" .Value }}){{ end }}
            {{- if printf "up{%s} == 0" $host | query }}, and now it does not answer{{ end }}
          description: &description |-
            {{- $host := printf "job=%q,instance=%q" $labels.job $labels.instance }}
            {{- $then := printf "{%s} @ %.3f" $host $value }}
            {{- $tiers := print "hostsigma_incident_harm_tier" $then }}
            {{- /* By tier. Within one, what is full comes first, and then what runs out soonest. */}}
            {{- $nearest := printf "%s + 0.5 - on (feature) group_left hostsigma_time_left_seconds%s / 1e6" $tiers $then }}
            {{- $full := printf "hostsigma_incident_harm_tier{%s,kind='exhaustion'} @ %.3f + 0.5" $host $value }}
            {{- $harms := printf "sort_desc(%s or %s or %s)" $nearest $full $tiers | query }}
            {{- define "harm" }}
              {{- $own := printf "{job=%q,instance=%q,feature=%q} @ %.3f" .arg0.Labels.job .arg0.Labels.instance .arg0.Labels.feature .arg1 }}
              {{- $share := printf "hostsigma_incident_harm_value%s / hostsigma_incident_harm_limit%[1]s" $own }}
              {{- $left := print "hostsigma_time_left_seconds" $own }}
              {{- $kind := .arg0.Labels.kind }}{{ $subject := .arg0.Labels.subject }}{{ $is := "is" }}{{ $has := "has" }}
              {{- if lt .arg0.Value 2.0 }}{{ $is = "was" }}{{ $has = "had" }}{{ end }}
              {{- if eq $kind "saturation" }}work {{ $is }} waiting for {{ $subject }}
              {{- else if eq $kind "errors" }}work {{ $is }} being lost to {{ $subject }}
              {{- else if eq $kind "damage" }}there {{ $is }} {{ $subject }}
              {{- else if eq $kind "silence" }}{{ $subject }} {{ $has }} fallen to {{ printf "round(100 * %s)" $share | query | first | value }}% of what is usual
              {{- else if query $left }}{{ $subject }} runs out in about {{ "" }}
                {{- with printf "round((%s >= 2 * 86400) / 86400)" $left | query }}{{ first . | value }} days
                {{- else }}{{ with printf "round((%s >= 1.5 * 3600) / 3600)" $left | query }}{{ first . | value }} h
                {{- else }}{{ printf "round(%s / 60 > 15, 5) or clamp_min(round(%[1]s / 60), 1)" $left | query | first | value }} min
                {{- end }}{{ end }}
              {{- else if print $share " >= 1" | query }}{{ $subject }} {{ $is }} used up
              {{- else if eq $is "is" }}{{ $subject }} is nearly used up
              {{- else }}{{ $subject }} was running out
              {{- end }}
            {{- end }}
            {{- define "figure" }}{{ range query . }}
              {{- if ge .Value 999.5 }}{{ humanize .Value }}{{ else }}{{ printf "%.3g" .Value }}{{ end }}
            {{- end }}{{ end }}
            {{- if printf "up{%s} == 0" $host | query }}The host does not answer. This is the last that it told.{{ "\n" }}{{ end }}
            {{- range $harms }}
              {{- $own := printf "{%s,feature=%q} @ %.3f" $host .Labels.feature $value }}
              {{- if ge .Value 3.0 }}Critical{{ else if ge .Value 2.0 }}Warning{{ else }}Ended{{ end }}: {{ template "harm" args . $value }}
              {{- "" }} ({{ .Labels.feature }} {{ template "figure" print "hostsigma_incident_harm_value" $own }}
              {{- if eq .Labels.kind "exhaustion" }} of{{ else if eq .Labels.kind "silence" }}, usually over{{ else }}, limit{{ end }}
              {{- "" }} {{ template "figure" print "hostsigma_incident_harm_limit" $own }}).{{ "\n" }}
            {{- end }}
            {{- range printf "sort(hostsigma_incident_cause_rank%s)" $then | query }}
              {{- $own := printf "{%s,service=%q,resource=%q,change=%q} @ %.3f" $host .Labels.service .Labels.resource .Labels.change $value }}
              {{- $change := .Labels.change }}{{ $resource := .Labels.resource }}
              {{- if .Labels.service }}Cause: {{ .Labels.service }} {{ end }}
              {{- if eq $change "rose" }}
                {{- if eq $resource "memory" "tasks" }}grew by {{ else if eq $resource "space" "writes" }}wrote {{ else if eq $resource "reads" }}read {{ else }}took {{ end }}
                {{- template "figure" printf "round(hostsigma_incident_cause_change%s >= 1e9, 1e7) or round(hostsigma_incident_cause_change%[1]s >= 1e7, 1e6) or hostsigma_incident_cause_change%[1]s" $own }}
                {{- if eq $resource "memory" "space" }}B in{{ else if eq $resource "tasks" }} tasks in{{ else if eq $resource "reads" "writes" }}B/s more for
                {{- else if eq $resource "operations" }} more disk operations a second for{{ else }} more cores for{{ end }}
                {{- "" }} {{ printf "round(hostsigma_incident_cause_duration_seconds%s)" $own | query | first | value | humanizeDuration }}
                {{- range printf "round(100 * hostsigma_incident_cause_ratio%s) > 0" $own | query }}, {{ .Value }}% of the rise{{ end }}
              {{- else if eq $change "largest" }}uses the most; the rise was not seen
              {{- else if eq $change "limited" }}is at its own limit
              {{- else if eq $change "killed" }}was hit by the OOM killer
              {{- else if eq $change "idle" }}fell idle while requests kept coming
              {{- else if eq $change "stopped" }}stopped
              {{- else if eq $change "unseen" }}Disk I/O is not accounted to services here
              {{- else }}No service explains it{{ end }}.{{ "\n" }}
            {{- end }}
            {{- range printf "sort_desc(hostsigma_incident_feature_score%s unless on (feature) %s)" $then $tiers | query }}
              {{- $own := printf "{%s,feature=%q} @ %.3f" $host .Labels.feature $value }}
              {{- .Labels.feature }} reached {{ template "figure" print "hostsigma_incident_feature_value" $own }}
              {{- "" }}, expected {{ template "figure" print "hostsigma_incident_feature_expected" $own }}.{{ "\n" }}
            {{- end }}
            {{- range printf "sort_desc(topk by (resource) (1, hostsigma_incident_process_ratio%s))" $then | query }}
              {{- "" }}Top process by {{ .Labels.resource }}: {{ .Labels.process }}
              {{- with .Labels.unit }} in {{ . }}{{ end }}, {{ humanizePercentage .Value }}.{{ "\n" }}
            {{- end }}
            {{- range print "hostsigma_incident_number" $then | query }}
              {{- printf (or $externalLabels.page "http://%s") $labels.instance }}/incidents/{{ printf "%.0f" .Value }}
              {{- "" }} has its record, as has `hostsigma incident {{ printf "%.0f" .Value }}` on the host.
            {{- end }}
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmaanomaly'

      # In maintenance too: the agent then raises this only for what is about to run out.
      - alert: HostsigmaAnomalyCritical
        expr: instance:hostsigma_anomaly_critical:last_seen
        labels:
          severity: critical
        annotations:
          summary: *summary
          description: *description
          runbook_url: '{{ or $externalLabels.runbook "docs/runbook.md" }}#hostsigmaanomalycritical'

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
          summary: "hostsigma on {{ $labels.instance }} gives no verdict"
          description: For 3 hours it has been warming up, or unable to see the host.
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
          description: That collector's features are missing, so no harm or surprise in them would alert.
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
