#!/usr/bin/env python3
"""Measure Pilotfish's index and its peers in one alternating run, and print the tables of docs/performance.md.

Usage:
    compare.py data/wordnet-384 --program target/release/examples/bench_index --json wordnet-384.json
    compare.py data/wordnet-384 --program ... --json ... --ours native-f16 --peers symqg
    compare.py data/wordnet-384 --program ... --json ... --earlier OLD/bench_index --ours {earlier-,}native-f32
    compare.py --report wordnet-384.json fashion-784.json --plot recall-qps.svg

A name of ours is ENGINE-QUANTIZATION, or ENGINE-QUANTIZATION-KERNELS to force the kernels. After
"earlier-" it is of the program that --earlier names. Every contestant runs once, in a process of
its own, ours spread evenly among the peers. A name that is given several times runs several times,
and its median counts.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import peers

Result = dict[str, Any]
Runs = dict[str, list[Result]]  # name: each run's result

OURS = ["native-f16", "native-f32", "native-f16", "usearch-f32", "native-f32", "native-f16", "native-f32"]
COLUMNS = [f"R@{k}={recall}" for k, recalls in peers.TARGETS.items() for recall in recalls]
PREFIX = "pilotfish "
EARLIER = "earlier-"
NOT_GRAPHS = ("scann", "rabitq-ivf")


def run_ours(programs: tuple[Path, Path], folder: Path, name: str) -> Result:
    program = programs[name.startswith(EARLIER)]
    engine, quantization, *kernels = name.removeprefix(EARLIER).split("-")
    command = [str(program), str(folder), "--json", "--engine", engine, "--quantization", quantization]
    environment = {**os.environ, "PILOTFISH_KERNELS": "".join(kernels)}
    result: Result = json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)
    return result


def run_peer(folder: Path, name: str) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(peers.measure, name, folder).result()


def alternate(ours: list[str], others: list[str]) -> list[str]:
    teams = ([PREFIX + name for name in ours], others)
    places = [((turn + 0.5) / len(team), name) for team in teams for turn, name in enumerate(team)]
    return [name for _, name in sorted(places)]


def measure(programs: tuple[Path, Path], folder: Path, names: list[str], out: Path) -> None:
    runs: Runs = {}
    for name in names:
        print(f"{folder.name}: {name}", file=sys.stderr, flush=True)
        try:
            ours = name.startswith(PREFIX)
            result = run_ours(programs, folder, name.removeprefix(PREFIX)) if ours else run_peer(folder, name)
        except Exception as error:  # a missing wheel, or a crash in native code
            print(f"  skipped: {error!r}", file=sys.stderr)
            continue
        runs.setdefault(name, []).append(result)
        out.write_text(json.dumps(runs) + "\n")


def summary(results: list[Result]) -> dict[str, float]:
    """The median of each figure. A recall that was not reached counts as no speed."""
    figures = [{**result, **{column: result["qps"].get(column, 0) for column in COLUMNS}} for result in results]
    return {key: statistics.median(f[key] for f in figures) for key in ["build_seconds", "megabytes", *COLUMNS]}


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |")


def report(path: Path) -> None:
    rows = {name: summary(results) for name, results in json.loads(path.read_text()).items()}
    print_row(path.stem, "Build s", "MB", *COLUMNS)
    print_row("---", *["---:"] * (2 + len(COLUMNS)))
    for name, row in sorted(rows.items(), key=lambda item: -item[1][COLUMNS[0]]):
        speeds = (f"{row[column]:,.0f}" if row[column] else "-" for column in COLUMNS)
        print_row(name, f"{row['build_seconds']:.1f}", f"{row['megabytes']:,.0f}", *speeds)
    rivals = {
        "the best peer": [name for name in rows if not name.startswith(PREFIX)],
        "USearch f32": [name for name in rows if name.endswith("usearch-f32")],
    }
    for ours in (name for name in (PREFIX + "native-f16", PREFIX + "native-f32") if name in rows):
        for title, names in rivals.items():
            if builds := [rows[name]["build_seconds"] for name in names if name not in NOT_GRAPHS]:
                best = [max(rows[name][column] for name in names) for column in COLUMNS]
                speeds = (f"{rows[ours][c] / b:.2f}x" if b else "-" for c, b in zip(COLUMNS, best, strict=True))
                build = f"{min(builds) / rows[ours]['build_seconds']:.2f}x"
                print_row(f"*{ours.removeprefix(PREFIX)} against {title}*", build, "", *speeds)
    for name, row in rows.items():
        if name.startswith(PREFIX) and (old := rows.get(name.replace(PREFIX, PREFIX + EARLIER))):
            speeds = (f"{row[column] / old[column]:.2f}x" if old[column] else "-" for column in COLUMNS)
            build = f"{old['build_seconds'] / row['build_seconds']:.2f}x"
            print_row(f"*{name.removeprefix(PREFIX)} against the earlier*", build, "", *speeds)
    print()


def report_defaults(path: Path) -> None:
    print_row(path.stem, "R@10 by default", "QPS by default", "Bytes a row")
    print_row("---", *["---:"] * 3)
    for name, (result, *_) in json.loads(path.read_text()).items():
        if default := result.get("default"):
            size = result["growth"][-1]["megabytes"] * 1e6 / result["rows"]
            print_row(name, f"{default['recall']:.3f}", f"{default['qps']:,.0f}", f"{size:,.0f}")
    print()


def report_growth(path: Path) -> None:
    print_row(path.stem, "Rows", "Build s", "MB", "Longest insert, ms")
    print_row("---", *["---:"] * 4)
    for name, (result, *_) in json.loads(path.read_text()).items():
        for step in result.get("growth", [])[::3]:
            longest = f"{result['longest_insert_ms']:.0f}" if step["rows"] == result["rows"] else ""
            print_row(name, f"{step['rows']:,}", f"{step['seconds']:.1f}", f"{step['megabytes']:,.0f}", longest)
    print()


def plot(paths: list[Path], out: Path) -> None:
    """Recall@10 against speed: each contestant's first run, and of that its fastest way to search."""
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(
        1, len(paths), figsize=(4.2 * len(paths) + 2, 4.2), squeeze=False, layout="constrained"
    )
    lines: dict[str, Any] = {}
    colours: dict[str, Any] = {}
    for path, panel in zip(paths, panels[0], strict=True):
        for name, results in sorted(json.loads(path.read_text()).items()):
            sweeps = [sweep for sweep in results[0]["sweeps"] if sweep["k"] == 10]
            curve = max(sweeps, key=lambda sweep: sweep["qps"].get(COLUMNS[0], 0))["curve"]
            colour = colours.setdefault(name, plt.get_cmap("tab20")(len(colours) * 2 % 19))
            style = {"color": colour, "linewidth": 2.5 if "native" in name else 1}
            (lines[name],) = panel.plot([p["recall"] for p in curve], [p["qps"] for p in curve], **style)
        panel.set(title=path.stem, xlabel="recall@10", xlim=(0.9, 1), yscale="log")
        panel.grid(alpha=0.3, which="both")
    panels[0][0].set_ylabel("queries a second, one thread")
    figure.legend(list(lines.values()), list(lines), loc="outside right center", fontsize="small")
    figure.savefig(out, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--program", type=Path, help="the bench_index example, built for release")
    parser.add_argument("--earlier", type=Path, help="the same example, built from another commit")
    parser.add_argument("--json", type=Path, help="where to write every run's result")
    parser.add_argument("--ours", nargs="*", default=OURS)
    parser.add_argument("--peers", nargs="*", default=list(peers.PEERS), choices=peers.PEERS, metavar="PEER")
    parser.add_argument("--report", type=Path, nargs="+", help="print earlier results instead of measuring")
    parser.add_argument("--plot", type=Path, help="draw recall against speed here")
    parser.add_argument("--defaults", action="store_true", help="also print how ours do with default options")
    parser.add_argument("--growth", action="store_true", help="also print how our builds grew")
    args = parser.parse_args()
    if not args.report:
        if not (args.folder and args.program and args.json):
            parser.error("give a folder with --program and --json, or else --report")
        if not args.earlier and any(name.startswith(EARLIER) for name in args.ours):
            parser.error(f"a name that begins with {EARLIER} needs --earlier")
        measure((args.program, args.earlier), args.folder, alternate(args.ours, args.peers), args.json)
    paths = args.report or [args.json]
    for path in paths:
        report(path)
        if args.defaults:
            report_defaults(path)
        if args.growth:
            report_growth(path)
    if args.plot:
        plot(paths, args.plot)


if __name__ == "__main__":
    main()
