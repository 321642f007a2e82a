#!/usr/bin/env bash
# Times a start with and without a snapshot, and writes while snapshots are taken. Linux only, and it
# needs the packages of tests/requirements.txt.
# Usage: benches/restart.sh DATASET_DIR [recall]
#
# With `recall`, it also compares live recall with true recall.
set -euo pipefail
source "$(dirname "$0")/node.sh"
data=$1

start() {
  local began=$EPOCHREALTIME
  start_service --data-dir "$dir/data" "${@:2}"
  await_log 'INFO serving$'
  awk "BEGIN { printf \"\n$1: SERVING after %.2f s\n\", $EPOCHREALTIME - $began }"
}

search() {
  "$pilotfish" bench http "$data" --index bench.by_v --url $listen --concurrency 4 "$@"
  "$pilotfish" status --url $listen | tail -n 2
}

# Searches until live recall rests on as many samples as it keeps. The last run gives true recall.
fill_the_sample() {
  until curl --silent "$listen/metrics" | grep '^pilotfish_index_recall_samples.* 400$' >/dev/null; do
    search --rate 200 --warm-up 0s --duration 5s "$@" >"$dir/last"
  done
  cat "$dir/last"
}

stop() {
  stop_service
  grep 'wrote a snapshot' "$dir/log" | tail -n 1
}

start_dev --db-only
"$pilotfish" load "$data/train.npy" --table bench.rows --index-name by_v --no-wait --db $db

start 'from the table'
await_log 'wrote a snapshot'
search
stop
if [ "${2:-}" = recall ]; then
  for ef in 64 12; do
    start "from the snapshot; live recall at ef $ef" --recall-budget 1
    fill_the_sample --ef $ef
    stop
  done
fi
# Last, because its writes change the table. With the shorter interval, one snapshot follows another.
for interval in 1h 1ms; do
  start "from the snapshot; another every $interval" --snapshot-interval $interval --fresh-timeout 1m
  "$(dirname "$0")/write_delay.py" $db "http://$listen" 30
  stop
done
