#!/usr/bin/env bash
# Runs `pilotfish bench freshness` at 16, 256 and 1,024 streams, against a `pilotfish dev` of its own.
set -euo pipefail
source "$(dirname "$0")/node.sh"
start_dev

for streams in ${STREAMS:-16 256 1024}; do
  "$pilotfish" bench freshness --db $db --url $listen --streams $streams --pids "$dev,$java" "$@"
  echo
done
