# Each test lists every alert that fires, so it also shows which stay quiet.

rule_files: [alerts.yaml]

tests:
  - name: a healthy service, with a build under way, raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="pilotfish"}', values: 1x60 }
      - { series: pilotfish_serving, values: 1x60 }
      - { series: pilotfish_shards_missing, values: 0x60 }
      - { series: pilotfish_index_serving, values: 0x60 }
      - { series: pilotfish_index_refused, values: 0x60 }
      - { series: pilotfish_index_build_progress_ratio, values: 0+0.01x60 }
      - { series: pilotfish_index_behind, values: 0x56 1x3 }
      - { series: pilotfish_index_recall_ratio, values: 0.97x60 }
      - { series: pilotfish_index_recall_samples, values: 400x60 }
      - { series: 'pilotfish_index_recall_ratio{index_name="seldom_searched"}', values: 0.8x60 }
      - { series: 'pilotfish_index_recall_samples{index_name="seldom_searched"}', values: 2x60 }
      - { series: pilotfish_index_restarts_total, values: 0 1x59 }
      - { series: 'pilotfish_refused_requests_total{status="429"}', values: 7x60 }
      - { series: 'pilotfish_refused_requests_total{status="400"}', values: 0+9x60 }
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: []

  - name: one replica down is a warning, and the last one is critical
    interval: 1m
    input_series:
      - { series: 'up{job="pilotfish",instance="a"}', values: 0x20 }
      - { series: 'pilotfish_serving{instance="b"}', values: 1x10 stale }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="PilotfishDown"}', value: 1 }
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="PilotfishDown"}', value: 1 }
          - { labels: '{alertname="PilotfishNoneServing"}', value: 1 }

  - name: the very first burst of refusals is noticed
    interval: 1m
    input_series:
      - { series: pilotfish_serving, values: 1x20 }
      - { series: 'pilotfish_refused_requests_total{status="429"}', values: _x10 50x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - { labels: '{alertname="PilotfishOverloaded"}', value: 1 }

  - name: a refused index raises one alert
    interval: 1m
    input_series:
      - { series: pilotfish_serving, values: 1x30 }
      - { series: pilotfish_index_refused, values: 1x30 }
      - { series: pilotfish_index_problem, values: 1x30 }
      - { series: pilotfish_index_serving, values: 0x30 }
      - { series: pilotfish_index_build_progress_ratio, values: 0x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="PilotfishIndexRefused"}', value: 1 }

  - name: each lasting fault raises its alert
    interval: 1m
    input_series:
      - { series: pilotfish_serving, values: 1x40 }
      - { series: pilotfish_problem, values: 1x40 }
      - { series: pilotfish_shards_missing, values: 1x40 }
      - { series: pilotfish_memory_limit_bytes, values: 100x40 }
      - { series: 'pilotfish_index_memory_bytes{index_name="a"}', values: 50x40 }
      - { series: 'pilotfish_index_memory_bytes{index_name="b"}', values: 45x40 }
      - { series: 'pilotfish_index_behind{index_name="a"}', values: 1x40 }
      - { series: 'pilotfish_index_problem{index_name="a"}', values: 1x40 }
      - { series: 'pilotfish_index_problem{index_name="b"}', values: 1x40 }
      - { series: pilotfish_index_serving, values: 0x40 }
      - { series: pilotfish_index_refused, values: 0x40 }
      - { series: pilotfish_index_build_progress_ratio, values: 0.4x40 }
      - { series: pilotfish_index_restarts_total, values: 0x35 1x4 }
      - { series: pilotfish_index_rejected_rows, values: 3x40 }
      - { series: pilotfish_index_reconciled_rows_total, values: 0x20 12x19 }
      - { series: pilotfish_index_recall_ratio, values: 0.8x40 }
      - { series: pilotfish_index_recall_samples, values: 400x40 }
      - { series: 'request_latency_seconds_bucket{job="pilotfish",le="0.1"}', values: 0+90x40 }
      - { series: 'request_latency_seconds_bucket{job="pilotfish",le="0.2"}', values: 0+100x40 }
      - { series: 'request_latency_seconds_bucket{job="pilotfish",le="+Inf"}', values: 0+100x40 }
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="PilotfishBuildStalled"}', value: 1 }
          - { labels: '{alertname="PilotfishCannotReadDatabase"}', value: 1 }
          - { labels: '{alertname="PilotfishIndexBehind"}', value: 1 }
          - { labels: '{alertname="PilotfishIndexProblem"}', value: 1 }
          - { labels: '{alertname="PilotfishIndexRestarting"}', value: 1 }
          - { labels: '{alertname="PilotfishLowRecall"}', value: 1 }
          - { labels: '{alertname="PilotfishMemoryNearLimit"}', value: 1 }
          - { labels: '{alertname="PilotfishRowsRejected"}', value: 1 }
          - { labels: '{alertname="PilotfishShardMissing"}', value: 1 }
          - { labels: '{alertname="PilotfishSlowSearches"}', value: 1 }
          - { labels: '{alertname="PilotfishWritesMissed"}', value: 1 }
