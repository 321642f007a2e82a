#!/usr/bin/env bash
# Keyword, vector and hybrid search through CQL, on a node of its own: quality, rate and freshness.
#
#   cargo build --release --workspace --bins --example bench_search
#   benches/search.sh FOLDER [--rounds 0]
#
# The folder holds a judged set: rows.jsonl.gz (id, body) and queries.jsonl (id, text, and the ids of the
# relevant rows), with their embeddings, row for row, in vectors.npy and queries.npy.
set -euo pipefail

data=${1:?give the folder of a judged data set}
shift
# shellcheck source=benches/node.sh
source "$(dirname "$0")/node.sh"

load() {
  XDG_STATE_HOME=$dir "$pilotfish" load --db $db --url http://$listen --id-column id "$@" >&2
}

# shellcheck disable=SC2119 # it needs no option
start_dev
load "$data/queries.npy" "$data/queries.jsonl" --table search.queries --index-name unused
load "$data/vectors.npy" "$data/rows.jsonl.gz" --table search.rows --text-columns body --analyzer "${ANALYZER:-english}"
"$(dirname "$pilotfish")/examples/bench_search" --db $db "$@"
