# `hostsigma fleet --config fleet.yaml`. Every value here but `judge_hosts` is the default.
fleet:
  prometheus:
    url: http://127.0.0.1:9090  # Or Thanos, Mimir or VictoriaMetrics, up to the /api/v1.
    bearer_token_file: null
    username: null
    password_file: null
    ca_file: null
    timeout: 1m  # For each query.
    headers:  # Such as Mimir's tenant.
      # X-Scope-OrgID: team

  preset: node_exporter  # Or hostsigma, for hosts that run the agent; or null, for your queries alone.
  selector: null  # Label matchers for the preset's queries, such as: job="node", env="prod"
  queries:  # More features. Each query gives one series for each host, with the labels below.
    # Put $selector among its matchers, and fetching one host's history reads only that host's series.
    # http_errors_per_second: sum by (instance, job) (rate(http_requests_total{code=~"5.."}[3m]))

  host_label: instance
  group_by: [job]  # Hosts that agree on these labels are peers. They should do the same work.

  judge_hosts: true  # Also give each host its own verdict, as an agent would. About 0.8 MiB a host.
  history: 14d  # From which a new host is learned, and for which an outage is made up.

  interval: 1m  # Between polls.
  window: 3m  # Of the preset's rates and means: at least twice the scrape interval.
  sustain: 15m  # A host is flagged after this long as an outlier,
  hold: 10m  # and cleared after this long as none.
  forget_after: 1h  # A host that has gone keeps its flag this long.
  min_hosts: 8  # A smaller group is not judged.
  tail_probability: 1e-6  # Sets ε in p(x) < ε. A larger one flags more.

# As in the agent's config. Among peers, a deviation must also be a fifth of the value, unless you say otherwise.
features:
  # filesystem_*: {mode: off}
  # memory_used_ratio: {direction: up, min_relative_deviation: 0.1}
derived:
timezone: null  # Of the hosts' daily routine. The default is this machine's.
verdict:
  # sensitivity: 1

# As in the agent's config, with tls_server_config, basic_auth_users and bearer_token_file.
web:
  listen: 127.0.0.1:19974
