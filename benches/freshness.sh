#!/usr/bin/env bash
# Runs `pilotfish bench freshness` at 16 and at 256 streams, against a `pilotfish dev` of its own.
set -euo pipefail
pilotfish=${PILOTFISH:-target/release/pilotfish}
cql_port=19042 listen=127.0.0.1:16080
dir=$(mktemp -d)
mkfifo "$dir/ready"
"$pilotfish" dev --dir "$dir/db" --cql-port $cql_port --listen $listen --log warn >"$dir/ready" &
dev=$!
trap 'kill $dev; wait $dev; rm -rf "$dir"' EXIT
read -r _ <"$dir/ready"

for streams in 16 256; do
  "$pilotfish" bench freshness --db 127.0.0.1:$cql_port --url $listen --streams $streams \
    --pids "$dev,$(pgrep -P $dev java)" "$@"
  echo
done
