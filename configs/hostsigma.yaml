# hostsigma's settings, each at its default. Keep only what you change, and the rest follows upgrades.
# Check with `hostsigma check-config FILE`; apply with `systemctl reload hostsigma`.

timezone: null  # For daily and weekly patterns, such as Europe/Berlin. null is the system's.

verdict:
  sensitivity: 1  # Multiplies the score of surprise. It moves no harm.
  sustain: 10s  # Shorter bursts count only through the minute's average.
  hold: null  # An incident ends after this long without evidence. null: 30 samples, within 5m to 30m.
  accept_after: 2h  # A harmless change that lasts this long becomes the new normal.
  surprise_weight: 1  # 0 mutes surprise and harm, and leaves the verdict to the rules that have a verdict_weight.

# Settings for features, by name or quoted glob. The last match wins; check-config shows the result.
features:
  # "disk_*":
  #   mode: export  # judge, export (graph it, never page) or off
  # cpu_busy_ratio:
  #   direction: up  # up, down or both
  #   min_deviation: 0.3  # Smaller changes never matter; in the feature's own unit.
  #   min_relative_deviation: 0.01
  # tcp_retransmits_per_second:
  #   transform: log  # none, log, sqrt or power
  #   offset: 1  # log(x + offset)
  # load_per_core_ratio:
  #   harm: saturation  # exhaustion, saturation, errors, damage, silence or none
  #   subject: the CPUs  # As in "work is waiting for the CPUs".
  #   warning_above: 4
  #   critical_above: 8
  #   lasting: 10m

# Features of your own, as arithmetic over others. null removes a built-in one.
derived:
  # bytes_per_write: disk_write_bytes_per_second / (disk_write_operations_per_second + 1)

sampling:
  interval: 1s  # A change needs a restart, and what does not depend on it carries over.
  disabled_collectors: []  # Named as in hostsigma_collector_success.
  # Globs over names. Without `include`, the host's own hardware is chosen.
  # Devices are summed, unless `separate` also gives each its own features.
  network: {include: [], exclude: [], separate: false}
  disks: {include: [], exclude: [], separate: false}
  filesystems: {include: [], exclude: [], separate: true}
  procfs: /proc  # In a container, where the host's are mounted.
  sysfs: /sys

learning:
  half_life: 7d  # Of the rules' statistics. null never forgets.
  warmup: 5m  # Nothing is judged before this much was seen,
  min_samples: 30  # and this many samples.
  refresh: 4h  # The longest that baselines stay as they are. 0 learns after every sample.
  flagged: clip  # What a rule learns of odd samples: clip (at 30 sigma), keep, skip, missing or mean.
  frozen: false  # Judge by the state that is there, and learn no more.

# Each rule has its own flag, and these three keys.
rules:
  moving_average:
    enabled: true
    sustain: 15s  # A breach must last this long to raise the flag.
    verdict_weight: 0  # While the flag is up, the rule's score times this counts in the verdict.
    kind: simple  # simple, cumulative, weighted, exponential, holt or holt_winters
    k: 3  # Standard deviations.
    window: null  # null suits it to the interval.
    trend_window: null  # For holt and holt_winters; null suits it to the window.
    season: 1d  # For holt_winters, like the next.
    season_window: 7d
  three_sigma:
    k: 3
  gaussian:
    epsilon: null  # A density, such as 1e-5.
    log_epsilon: null  # Its natural logarithm, instead.
    tail_probability: 1e-6  # Without either, epsilon is the density with this much mass below it.
  multivariate_gaussian:
    epsilon: null
    log_epsilon: null
    tail_probability: 1e-6
  record:  # For single series: see `hostsigma example single-series`.
    enabled: false
    margin: 0.05  # By how much a record must fall, as a share of the remembered range.
    memory: 3w
    memory_samples: 4000  # At a coarse step, the memory stretches to hold this many.

  # Models need scikit-learn. All have the keys shown for the first.
  lof:
    enabled: false
    refit: 1d
    samples: 2000  # Rows kept to fit on.
    tail_probability: 0.002
    margin: 1
    seed: 0
    neighbors: 20
  knn: {enabled: false, neighbors: 5}
  kmeans: {enabled: false, clusters: 8}
  one_class_svm: {enabled: false, nu: 0.05, gamma: null}
  isolation_forest: {enabled: false, trees: 50}
  pca: {enabled: false, variance: 0.95}
  autoencoder: {enabled: false, bottleneck: 0.25, epochs: 30}

web:
  # ":19973" is every interface. Without authentication, other hosts get only /metrics and the health paths.
  listen: 127.0.0.1:19973
  flag_hold: 2m  # The shortest time that a flag stays up. Keep it above the scrape interval.
  export_process_names: false  # true puts the names of services and processes in /metrics, and so in alerts.
  # tls_server_config:
  #   cert_file: $CREDENTIALS_DIRECTORY/cert.pem
  #   key_file: $CREDENTIALS_DIRECTORY/key.pem
  #   client_ca_file: clients.pem  # Relative to this file.
  #   client_auth_type: RequireAndVerifyClientCert
  #   client_allowed_sans: [prometheus.example.org]
  #   min_version: TLS12
  # basic_auth_users:
  #   prometheus: HASH  # From `htpasswd -nBC 10 ''`.
  # bearer_token_file: $CREDENTIALS_DIRECTORY/token

state:
  save_interval: null  # A crash loses this much learning. By default 1h, or longer once the state is large.

incidents:
  max_megabytes: 50  # For the records of all of them. The mildest lose their curves first.
