#!/usr/bin/env bash
# Times a start with and without a snapshot, compares live recall with true recall, and searches
# with the vectors on disk. Usage: benches/restart.sh DATASET_DIR
set -euo pipefail
data=$1 pilotfish=${PILOTFISH:-target/release/pilotfish}
cql_port=19042 listen=127.0.0.1:16080
dir=$(mktemp -d)
mkfifo "$dir/ready"
"$pilotfish" dev --db-only --dir "$dir/db" --cql-port $cql_port --listen $listen --log warn >"$dir/ready" &
dev=$! service=''
trap 'kill $dev $service; wait; rm -rf "$dir"' EXIT
read -r _ <"$dir/ready"
"$pilotfish" load "$data/train.npy" --table bench.rows --index-name by_v --no-wait --db 127.0.0.1:$cql_port

start() {
  local began=$EPOCHREALTIME
  # A generous budget, so that a short run gathers enough samples of recall.
  "$pilotfish" serve --db 127.0.0.1:$cql_port --listen $listen --data-dir "$dir/data" --recall-budget 0.5 "${@:2}" \
    >/dev/null 2>"$dir/log" &
  service=$!
  until grep -qs 'INFO serving$' "$dir/log"; do kill -0 $service && sleep 0.02; done
  awk "BEGIN { printf \"\n$1: SERVING after %.2f s\n\", $EPOCHREALTIME - $began }"
}

search() {
  "$pilotfish" bench http "$data" --index bench.by_v --url $listen --concurrency 4 "$@"
  "$pilotfish" status --url $listen | tail -n 2
}

stop() {
  kill $service
  wait $service
  service=''
  grep 'wrote a snapshot' "$dir/log" | tail -n 1
  rm "$dir/log"
}

start 'from the table'
search
stop
start 'from the snapshot'
search --ef 12
stop
start 'from the snapshot, vectors on disk' --vectors-on-disk
search
stop
