# shellcheck shell=bash
# Sourced by the scripts that need a Cassandra and a service of their own. Both end with the script.

pilotfish=${PILOTFISH:-target/release/pilotfish}
db=127.0.0.1:19042 listen=127.0.0.1:16080
dir=$(mktemp -d)
dev='' service=''
# shellcheck disable=SC2046 # one word for each job
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$dir"' EXIT

# start_dev [OPTION...]: sets `dev` and `java` to process ids.
start_dev() {
  mkfifo "$dir/ready"
  "$pilotfish" dev --dir "$dir/db" --cql-port "${db#*:}" --listen $listen --log warn "$@" >"$dir/ready" &
  dev=$!
  read -r _ <"$dir/ready"
  # shellcheck disable=SC2034 # for the scripts that source this
  java=$(pgrep -P $dev java)
}

# start_service [OPTION...]: sets `service`. It runs under the command in `launcher`, if there is one.
start_service() {
  : >"$dir/log"
  ${launcher:-} "$pilotfish" serve --db $db --listen $listen "$@" >/dev/null 2>"$dir/log" &
  service=$!
}

# await_log PATTERN
await_log() {
  until grep -q "$1" "$dir/log"; do
    kill -0 "$service" 2>/dev/null || { cat "$dir/log" >&2 && exit 1; }
    sleep 0.02
  done
}

# stop_service [SIGNAL]
stop_service() {
  kill -s "${1:-TERM}" "$service"
  wait "$service" 2>/dev/null || [ "${1:-}" = KILL ]
}
