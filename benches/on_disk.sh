#!/usr/bin/env bash
# Measures memory and searches with the vectors on disk, with and without --lean: all of them cached,
# and then with only MEGABYTES of memory to cache them in. Linux only.
# Usage: benches/on_disk.sh DATASET_DIR MEGABYTES
set -euo pipefail
source "$(dirname "$0")/node.sh"
data=$1 cache=$2

search() {
  "$pilotfish" bench http "$data" --index bench.by_v --url $listen --concurrency 4 "$@"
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

for lean in --lean ''; do
  printf '\n--vectors-on-disk %s\n' $lean
  # A sample of live recall would read every vector into the cache.
  start_service --data-dir "$dir/data" --vectors-on-disk $lean --recall-budget 0
  await_log 'wrote a snapshot'
  sync
  search
  curl --silent "$listen/metrics" | grep '^pilotfish_index_memory_bytes'
  grep '^RssAnon' "/proc/$service/status"

  # A search that was asked before finds its vectors cached, so this asks each of the 1,000 once.
  mkfifo "$dir/full"
  crowd_out >"$dir/full" &
  read -r _ <"$dir/full"
  printf '\nwith %s MB to cache them in, each query once\n' "$cache"
  search --rate 200 --warm-up 0s --duration 5s
  kill $!
  stop_service KILL
  rm -r "$dir/data" "$dir/full"
done
