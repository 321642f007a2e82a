#!/usr/bin/env bash
# Runs `pilotfish bench freshness` at 16 and at 256 streams, against a `pilotfish dev` of its own.
set -euo pipefail
source "$(dirname "$0")/node.sh"
start_dev

for streams in 16 256; do
  "$pilotfish" bench freshness --db $db --url $listen --streams $streams --pids "$dev,$java" "$@"
  echo
done
