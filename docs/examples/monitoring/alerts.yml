# These tell you to go and look. The verdict comes only from the run's folder.
groups:
  - name: edgesoak
    rules:
      # A run that ends in order is scraped once more, with edgesoak_running at 0.
      - alert: EdgesoakRunLost
        expr: last_over_time(edgesoak_running[6h]) == 1 and on (job, instance) up == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} went silent in mid-run. If it has reset, 'edgesoak resume' says why."

      # A textfile outlives a run that was killed, and node_exporter goes on serving it.
      - alert: EdgesoakTextfileStale
        expr: edgesoak_running == 1 and on (job, instance) time() - node_textfile_mtime_seconds{file=~".*edgesoak.prom"} > 60
        for: 2m
        annotations:
          summary: "The run on {{ $labels.instance }} has stopped writing its textfile. 'edgesoak resume' says why."

      - alert: EdgesoakNotAccepted
        expr: last_over_time(edgesoak_verdict{verdict=~"rejected|inconclusive"}[15m])
        annotations:
          summary: "{{ $labels.instance }} ended as {{ $labels.verdict }}. Fetch the run and read its report."

      - alert: EdgesoakRequestsFail
        expr: sum by (instance, group) (increase(edgesoak_requests_total{status=~"error|timeout"}[5m])) > 0
        annotations:
          summary: "Requests of group {{ $labels.group }} fail on {{ $labels.instance }}."

      - alert: EdgesoakThrottled
        expr: max by (instance, cause) (rate(edgesoak_throttled_seconds_total[5m])) > 0.05
        annotations:
          summary: "{{ $labels.instance }} is throttled ({{ $labels.cause }}) for more than 5 % of the time."

      # Set this to your own product's limit.
      - alert: EdgesoakHot
        expr: max by (instance) (edgesoak_temperature_celsius) > 85
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} is at {{ $value }} °C."

      - alert: EdgesoakOutOfMemory
        expr: increase(edgesoak_oom_kills_total[5m]) > 0
        annotations:
          summary: "The kernel has killed a process for memory on {{ $labels.instance }}."
