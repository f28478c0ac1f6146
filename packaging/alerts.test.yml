# promtool test rules packaging/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy pipeline with a standby raises nothing, and a sick one everything
    interval: 1m
    input_series:
      - { series: 'up{job="afterimage", instance="a"}', values: 1x20 }
      - { series: 'afterimage_state{pipeline="well", instance="a", state="running"}', values: 1x20 }
      - { series: 'afterimage_state{pipeline="well", instance="b", state="running"}', values: 0x20 }
      - { series: 'afterimage_state{pipeline="well", instance="b", state="standby"}', values: 1x20 }
      - { series: 'afterimage_lag_seconds{pipeline="well"}', values: 1x20 }
      - { series: 'afterimage_source_retained_bytes{pipeline="well"}', values: 1000000x20 }
      - { series: 'afterimage_retries_total{pipeline="well"}', values: 50x20 }
      - { series: 'afterimage_parked_total{pipeline="well"}', values: 3x20 }
      - { series: 'up{job="afterimage", instance="c"}', values: 0x20 }
      - { series: 'afterimage_state{pipeline="sick", state="running"}', values: 0x20 }
      - { series: 'afterimage_state{pipeline="sick", state="retrying"}', values: 1x20 }
      - { series: 'afterimage_lag_seconds{pipeline="sick"}', values: 600x20 }
      - { series: 'afterimage_source_retained_bytes{pipeline="sick"}', values: 20000000000x20 }
      - { series: 'afterimage_retries_total{pipeline="sick"}', values: 0+6x20 }
      - { series: 'afterimage_parked_total{pipeline="sick"}', values: 0x9 1x10 }
    promql_expr_test:
      - expr: count by (pipeline, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{pipeline="sick"}', value: 5 }
          - { labels: '{instance="c"}', value: 1 }
