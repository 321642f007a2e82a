#!/usr/bin/env bash
# Times a start with and without a snapshot, and writes while snapshots are taken. Linux only, and it
# needs the packages of tests/requirements.txt.
# Usage: benches/restart.sh DATASET_DIR [MEGABYTES]
#
# With MEGABYTES, it also compares live recall with true recall, and searches with the vectors on
# disk: all cached, and then with only that much memory to cache them in.
set -euo pipefail
source "$(dirname "$0")/node.sh"
data=$1 cache=${2:-}

start() {
  local began=$EPOCHREALTIME
  start_service --data-dir "$dir/data" "${@:2}"
  await_log 'INFO serving$'
  awk "BEGIN { printf \"\n$1: SERVING after %.2f s\n\", $EPOCHREALTIME - $began }"
}

search() {
  "$pilotfish" bench http "$data" --index bench.by_v --url $listen --concurrency 4 "$@"
  "$pilotfish" status --url $listen | tail -n 2
  grep -E '^Rss(Anon|File)' "/proc/$service/status"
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

# Takes memory until `cache` megabytes are left, and holds it for a minute at most.
crowd_out() {
  exec python3 -c '
import mmap, sys, time
open("/proc/self/oom_score_adj", "w").write("1000")
def field(name): return int(open("/proc/meminfo").read().split(name + ":")[1].split()[0]) * 1024
if field("SwapTotal"): sys.exit("swap would undo the cap")
held = []
while field("MemAvailable") > int(sys.argv[1]) * 10**6:
    held.append(mmap.mmap(-1, 64 << 20, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE))
print(flush=True)
time.sleep(60)' "$cache"
}

start_dev --db-only
"$pilotfish" load "$data/train.npy" --table bench.rows --index-name by_v --no-wait --db $db

start 'from the table'
await_log 'wrote a snapshot'
search
stop
if [ -n "$cache" ]; then
  for ef in 64 12; do
    start "from the snapshot; live recall at ef $ef" --recall-budget 1
    fill_the_sample --ef $ef
    stop
  done
  # An exact search would read every vector into the cache.
  start 'from the snapshot, vectors on disk' --vectors-on-disk --recall-budget 0
  sync
  search
  # A search that was asked before finds its vectors cached, so this asks each of the 1,000 once.
  mkfifo "$dir/full"
  crowd_out >"$dir/full" &
  read -r _ <"$dir/full"
  printf '\nwith %s MB to cache them in, each query once\n' "$cache"
  search --rate 200 --warm-up 0s --duration 5s
  kill $!
  stop_service KILL
fi
# Last, because its writes change the table. With the shorter interval, one snapshot follows another.
for interval in 1h 1ms; do
  start "from the snapshot; another every $interval" --snapshot-interval $interval --fresh-timeout 1m
  "$(dirname "$0")/write_delay.py" $db "http://$listen" 30
  stop
done
