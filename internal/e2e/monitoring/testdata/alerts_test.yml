# For 'promtool test rules'. Each alert fires for the board at fault, and for no other.
rule_files:
  - ../../../../docs/examples/monitoring/alerts.yml
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="edgesoak", instance="lost"}', values: "1 1 1 0x10"}
      - {series: 'edgesoak_running{job="edgesoak", instance="lost"}', values: "1 1 1 stale"}
      - {series: 'up{job="edgesoak", instance="ended"}', values: "1 1 1 0x10"}
      - {series: 'edgesoak_running{job="edgesoak", instance="ended"}', values: "1 1 0 stale"}
      - {series: 'edgesoak_verdict{instance="ended", verdict="rejected"}', values: "_ _ 1 stale"}
      - {series: 'edgesoak_verdict{instance="good", verdict="accepted"}', values: "_ _ 1 stale"}
      - {series: 'up{job="edgesoak", instance="good"}', values: "1x13"}
      - {series: 'edgesoak_running{job="edgesoak", instance="good"}', values: "1x13"}
      - {series: 'node_textfile_mtime_seconds{job="edgesoak", instance="good", file="/x/edgesoak.prom"}', values: "0+60x13"}
      - {series: 'edgesoak_running{job="node", instance="killed"}', values: "1x13"}
      - {series: 'node_textfile_mtime_seconds{job="node", instance="killed", file="/x/edgesoak.prom"}', values: "0 60 120x11"}
      - {series: 'edgesoak_requests_total{instance="good", group="B", status="success"}', values: "0+10x13"}
      - {series: 'edgesoak_requests_total{instance="good", group="B", status="error"}', values: "0x13"}
      - {series: 'edgesoak_requests_total{instance="bad", group="B", status="timeout"}', values: "0x7 1x5"}
      - {series: 'edgesoak_throttled_seconds_total{instance="good", cause="heat"}', values: "0+1x13"}
      - {series: 'edgesoak_throttled_seconds_total{instance="bad", cause="heat"}', values: "0+30x13"}
      - {series: 'edgesoak_temperature_celsius{instance="good", zone="cpu"}', values: "60x13"}
      - {series: 'edgesoak_temperature_celsius{instance="bad", zone="cpu"}', values: "88x13"}
      - {series: 'edgesoak_oom_kills_total{instance="good"}', values: "0x13"}
      - {series: 'edgesoak_oom_kills_total{instance="bad"}', values: "0x7 1x5"}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="EdgesoakRunLost", instance="lost"}', value: 1}
          - {labels: '{alertname="EdgesoakTextfileStale", instance="killed"}', value: 1}
          - {labels: '{alertname="EdgesoakNotAccepted", instance="ended"}', value: 1}
          - {labels: '{alertname="EdgesoakRequestsFail", instance="bad"}', value: 1}
          - {labels: '{alertname="EdgesoakThrottled", instance="bad"}', value: 1}
          - {labels: '{alertname="EdgesoakHot", instance="bad"}', value: 1}
          - {labels: '{alertname="EdgesoakOutOfMemory", instance="bad"}', value: 1}
