# Example Prometheus rules, for a scrape job named afterimage. Fit the thresholds to your pipelines.
groups:
  - name: afterimage
    rules:
      - alert: AfterimageDown
        expr: up{job="afterimage"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: A stopped pipeline's source goes on keeping its log.

      - alert: AfterimageNotRunning
        expr: max by (pipeline) (afterimage_state{state=~"loading|running"}) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No copy of {{ $labels.pipeline }} is loading or running"
          description: Each is starting, retrying or a standby. Its log has the last error.

      - alert: AfterimageLagging
        expr: max by (pipeline) (afterimage_lag_seconds) > 300
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind"

      - alert: AfterimageRetainingLog
        expr: max by (pipeline) (afterimage_source_retained_bytes) > 10 * 1024 ^ 3
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The source keeps {{ $value | humanize1024 }}B of log for {{ $labels.pipeline }}"
          description: Its disk will fill unless the pipeline catches up or is removed.

      - alert: AfterimageRetryingOften
        expr: sum by (pipeline) (increase(afterimage_retries_total[15m])) > 10
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} keeps starting over after passing errors"

      - alert: AfterimageParked
        expr: sum by (pipeline) (increase(afterimage_parked_total[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} has set a transaction or a message aside"
          description: The target lacks it. `afterimage parked list TARGET` says why.
