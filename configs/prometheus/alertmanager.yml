# Critical alerts page and the rest make tickets. Put your own receivers in place of the two webhooks.
route:
  receiver: tickets
  group_by: [alertname, job]  # One message for all the hosts that have the same trouble.
  group_wait: 45s  # Time for a widespread anomaly to show, and to hold back its hosts' own alerts.
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - matchers: [severity = critical]
      receiver: pager

inhibit_rules:
  # Full disks and the agents' own troubles still get through.
  - source_matchers: [alertname = HostsigmaWidespreadAnomaly]
    target_matchers: ['alertname =~ "HostsigmaAnomaly|HostsigmaAnomalyCritical"']
    equal: [job]
  - source_matchers: [alertname = HostsigmaAnomalyCritical]
    target_matchers: [alertname = HostsigmaAnomaly]
    equal: [job, instance]
  - source_matchers: [alertname = HostsigmaDiskNearlyFull, severity = critical]
    target_matchers: [alertname = HostsigmaDiskNearlyFull, severity = warning]
    equal: [job, instance, feature]

receivers:
  - name: pager
    webhook_configs:
      - url: http://127.0.0.1:5001/pager
        send_resolved: true
  - name: tickets
    webhook_configs:
      - url: http://127.0.0.1:5001/tickets
        send_resolved: true
