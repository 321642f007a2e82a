#!/usr/bin/env bash
# Measures the index beside its peers, and prints the tables of docs/performance.md.
#
#   benches/run.sh         speed on five data sets, then quantizations, kernels, threads and churn
#   benches/run.sh large   1M x 768 beside USearch bf16; needs 4 GB of disk and 10 GB of memory
#
# Data sets and Python packages are fetched into BENCH_DIR on first use. Run it on an idle machine.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=${BENCH_DIR:-target/bench}
python=$dir/venv/bin/python
program=${CARGO_TARGET_DIR:-target}/release/examples/bench_index
results=$dir/results

if [ ! -d /usr/share/wordnet ] || [ ! -d /usr/share/datasets/fashion-mnist ]; then
  echo "The data comes from two Debian packages: apt-get install wordnet-base dataset-fashion-mnist" >&2
  exit 1
fi
[ -x "$python" ] || python3 -m venv "$dir/venv"
"$python" -m pip install --quiet --requirement benches/requirements.txt
cargo build --locked --release --package pilotfish-measure --example bench_index
mkdir -p "$results"

# dataset FOLDER KIND [OPTION...]
dataset() {
  [ -f "$dir/$1/meta.json" ] || "$python" benches/make_dataset.py "$2" "$dir/$1" "${@:3}"
}

# compare FOLDER RESULT [OPTION...]
compare() {
  "$python" benches/compare.py "$dir/$1" --program "$program" --json "$results/$2.json" "${@:3}"
}

dataset wordnet-384 wordnet-384

if [ "${1:-}" = large ]; then
  dataset mixed-1m-768 mixed --base "$dir/wordnet-384" --rows 1000000 --dim 768
  compare mixed-1m-768 mixed-1m-768 --ours native-f16 native-f32 --peers usearch-bf16 --growth
  exit
fi

dataset fashion-784 fashion-784
dataset mixed-50k-1536 mixed --base "$dir/wordnet-384"
dataset e5-384 e5-384
dataset qa-384 qa-384
dataset words-384 words-384 --base "$dir/wordnet-384"

for name in wordnet-384 words-384 qa-384 fashion-784 mixed-50k-1536; do
  compare "$name" "$name"
done
compare wordnet-384 forms --peers --defaults \
  --ours native-{f32,f16,bf16,i8,b1} native-f16-{avx2,portable}
compare e5-384 e5-384 --peers --defaults --ours native-f32 usearch-f32
"$program" "$dir/wordnet-384" --scenario threads
"$program" "$dir/wordnet-384" --scenario updates
for engine in native usearch; do
  echo "$engine"
  "$program" "$dir/wordnet-384" --scenario churn --engine "$engine" --quantization bf16
done
"$python" benches/compare.py --plot "$results/recall-qps.svg" \
  --report "$results"/{wordnet-384,words-384,fashion-784}.json >/dev/null
echo "Every run's figures and the plot are in $results"
