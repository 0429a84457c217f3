# A Prometheus that scrapes hostsigma and sends its alerts on. Merge what you need into your own config.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
  # external_labels:
  #   runbook: https://wiki.example.com/hostsigma/runbook  # Your copy of docs/runbook.md.

rule_files:
  - alerts.yml
  - fleet-alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: hostsigma
    static_configs:
      - targets: ["127.0.0.1:19973"]
    # For agents that ask for a client certificate:
    # scheme: https
    # tls_config:
    #   ca_file: /etc/prometheus/hostsigma-ca.pem
    #   cert_file: /etc/prometheus/client.pem
    #   key_file: /etc/prometheus/client.key

  # If you run `hostsigma fleet`:
  # - job_name: hostsigma-fleet
  #   static_configs:
  #     - targets: ["127.0.0.1:19974"]
