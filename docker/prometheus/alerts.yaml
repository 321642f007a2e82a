# docs/operations.md says what to do for each. After a change: promtool test rules alerts.test.yaml

groups:
  - name: pilotfish
    rules:
      - alert: PilotfishDown
        expr: up{job="pilotfish"} == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: PilotfishNoneServing
        expr: absent(pilotfish_serving == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica is serving

      - alert: PilotfishShardMissing
        expr: pilotfish_shards_missing > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} finds no replica of {{ $value }} of the other shards"

      - alert: PilotfishCannotReadDatabase
        expr: pilotfish_problem == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database or read its schema"

      - alert: PilotfishOverloaded
        # A status has no series until its first refusal, and increase() misses that first step.
        expr: >-
          increase(pilotfish_refused_requests_total{status="429"}[5m]) > 0
          or (pilotfish_refused_requests_total{status="429"}
            unless pilotfish_refused_requests_total{status="429"} offset 5m)
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} turns searches away"

      - alert: PilotfishMemoryNearLimit
        expr: sum without (keyspace, index_name) (pilotfish_index_memory_bytes) / pilotfish_memory_limit_bytes > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The indexes of {{ $labels.instance }} take {{ $value | humanizePercentage }} of its memory limit"

      - alert: PilotfishIndexBehind
        expr: pilotfish_index_behind == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.keyspace }}.{{ $labels.index_name }} differs from its table"

      - alert: PilotfishIndexProblem
        expr: pilotfish_index_problem == 1 unless (pilotfish_index_refused == 1 or pilotfish_index_behind == 1)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "pilotfish status shows a problem for {{ $labels.keyspace }}.{{ $labels.index_name }}"

      - alert: PilotfishIndexRefused
        expr: pilotfish_index_refused == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.keyspace }}.{{ $labels.index_name }} cannot be served as it is defined"

      - alert: PilotfishBuildStalled
        expr: >-
          changes(pilotfish_index_build_progress_ratio[10m]) == 0
          and pilotfish_index_serving == 0 and pilotfish_index_refused == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The build of {{ $labels.keyspace }}.{{ $labels.index_name }} has stopped"

      - alert: PilotfishIndexRestarting
        expr: increase(pilotfish_index_restarts_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.keyspace }}.{{ $labels.index_name }} failed and was started again"

      - alert: PilotfishRowsRejected
        expr: pilotfish_index_rejected_rows > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} rows are left out of {{ $labels.keyspace }}.{{ $labels.index_name }}"

      - alert: PilotfishWritesMissed
        expr: increase(pilotfish_index_reconciled_rows_total[1h]) > 0
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.keyspace }}.{{ $labels.index_name }} had missed writes, which are now applied"

      - alert: PilotfishLowRecall
        # The mean of a few searches can be far out.
        expr: pilotfish_index_recall_ratio < 0.9 and pilotfish_index_recall_samples >= 100
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The recall of {{ $labels.keyspace }}.{{ $labels.index_name }} is {{ $value }}"

      - alert: PilotfishSlowSearches
        expr: histogram_quantile(0.99, rate(request_latency_seconds_bucket{job="pilotfish"}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The p99 of {{ $labels.keyspace }}.{{ $labels.index_name }} is over 100 ms"
