# Critical alerts page and the rest make tickets. Put your own receivers in place of the two webhooks.
route:
  receiver: tickets
  group_by: [alertname, job]  # One message for all the hosts that have the same trouble.
  group_wait: 30s
  group_interval: 1m  # Another host's page waits this long at most.
  repeat_interval: 12h
  routes:
    - matchers: [severity = critical]
      receiver: pager

inhibit_rules:
  # A page holds back its host's ticket, and those for what a full disk or a crash does to the agent.
  - source_matchers: [alertname = HostsigmaAnomalyCritical]
    target_matchers: ['alertname =~ "Hostsigma(Anomaly|Down|Stalled|Restarting|StateNotSaved)"']
    equal: [job, instance]

receivers:
  - name: pager
    webhook_configs:
      - url: http://127.0.0.1:5001/pager
        send_resolved: true
  - name: tickets
    webhook_configs:
      - url: http://127.0.0.1:5001/tickets
        send_resolved: true
