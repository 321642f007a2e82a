#!/usr/bin/env bash
# What writes and builds do to the latency of searches, and what scans do to that of the
# database's own reads. Linux only. Usage: benches/disturbance.sh DATASET_DIR [searches] [reads]
#
# Pilotfish has core 0, as if it had a machine of its own. Cassandra and the load generators share
# core 1, where the generator whose latency is measured goes first.
set -euo pipefail
source "$(dirname "$0")/node.sh"
data=$1 parts=${*:2} table=bench.rows seconds=${SECONDS_EACH:-8}
traffic=("$(dirname "$pilotfish")/examples/bench_table" --db "$db")

# row NAME: a table's row from a generator's JSON.
row() {
  python3 -c '
import json, sys
point = json.load(sys.stdin)
point = point.get("points", [point])[0]
print("| {} | {qps:,.0f} | {p50_ms:.2f} | {p99_ms:.2f} | {p999_ms:.2f} |".format(sys.argv[1], **point))' "$1"
}

# pin PROCESS CORES
pin() { taskset --all-tasks --cpu-list --pid "$2" "$1" >/dev/null; }

send() { "${traffic[@]}" send "$1" "$data" --table $table "${@:2}"; }

# Real-time scheduling, where it is allowed, keeps Cassandra's threads out of the generator's figures.
first=(taskset --cpu-list 1)
if chrt --fifo 1 true 2>/dev/null; then first+=(chrt --fifo 1); else echo "the generator has no priority" >&2; fi

search() {
  "${first[@]}" "$pilotfish" bench http "$data" --index bench.by_v --url $listen --concurrency 16 --json "$@"
}

search_during_build() {
  "${traffic[@]}" cql "CREATE CUSTOM INDEX second_$round ON $table (embedding) USING 'vector_index'"
  await_log "second_$round.*scanning"
  search "${rate[@]}" | row 'While a second index is built'
  if grep -q "second_$round.*serving" "$dir/log"; then echo "the build ended too soon; lower SECONDS_EACH" >&2; fi
  "${traffic[@]}" cql "DROP INDEX bench.second_$round"
  await_log "second_$round was dropped"
}

# search_beside_writes KIND
search_beside_writes() {
  taskset --cpu-list 1 "${traffic[@]}" send "$1" "$data" --table $table --rate 1000 --seconds $((seconds + 3)) \
    --skip $((round * 1000 * (seconds + 5))) >"$dir/writes" &
  sleep 2
  search "${rate[@]}" | row "Beside 1,000 $1 a second"
  "$pilotfish" status --url $listen | tail -n 1 >&2
  wait $!
  row "(the $1)" <"$dir/writes" >&2
}

measure_searches() {
  local peak rate round
  peak=$(search --duration 3s | tee "$dir/peak" | grep -oP '"qps":\K\d+')
  rate=(--rate $((peak / 4)) --duration "${seconds}s")
  printf '\n| Searches over HTTP | A second | p50 ms | p99 ms | p99.9 ms |\n'
  row 'Peak, closed loop' <"$dir/peak"
  for round in 0 1 2; do
    search "${rate[@]}" | row 'Quiet'
    search_during_build
    search_beside_writes inserts
    search_beside_writes updates
  done
}

# reads NAME
reads() {
  "${first[@]}" "${traffic[@]}" send reads "$data" --table $table --rate 500 --seconds "$seconds" | row "$1"
}

# reads_during_scan OPTION...
reads_during_scan() {
  launcher='taskset --cpu-list 0' start_service "$@"
  await_log 'scanning'
  reads "During a scan with \`$*\`"
  "$pilotfish" status --url $listen | tail -n 1 >&2
  stop_service KILL
}

measure_reads() {
  printf '\n| Reads by key | A second | p50 ms | p99 ms | p99.9 ms |\n'
  reads 'Quiet'
  # One pause of the JVM decides a p99, so each setting has several turns.
  for _ in 1 2 3; do
    reads_during_scan --scan-parallelism 4
    reads_during_scan --scan-parallelism 1
    reads_during_scan --scan-parallelism 4 --scan-rate 1000
  done
  # A start from a snapshot reconciles at once.
  launcher='taskset --cpu-list 0' start_service --data-dir "$dir/data"
  await_log 'INFO serving$'
  reads 'During reconciliation'
  stop_service KILL
}

start_dev --db-only
"$pilotfish" load "$data/train.npy" --table $table --index-name by_v --no-wait --db $db >&2
# The first build, and some traffic beside it, warm up the JVM. The threads are those of one core.
start_service --data-dir "$dir/data" --workers 1 --build-threads 1
send reads --rate 2000 --seconds 10 >/dev/null
await_log 'wrote a snapshot'
pin "$java" 1
pin "$service" 0
if [[ ${parts:-searches} == *searches* ]]; then measure_searches; fi
stop_service
if [[ ${parts:-reads} == *reads* ]]; then measure_reads; fi
