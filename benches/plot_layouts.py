#!/usr/bin/env python3
"""Draws the thread layouts of the serving benchmark: p99 against searches a second, as connections are added.

cargo bench -p pilotfish-benches --bench serving -- DATASET_DIR layouts | plot_layouts.py layouts.svg
"""

import argparse
import re
import sys

import matplotlib.pyplot as plt

TABLE = re.compile(r"^(k = \d+, ef = \d+):.*\n((?:\|.*\n)+)", re.MULTILINE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", help="the picture's file")
    out = parser.parse_args().out
    text = sys.stdin.read()
    print(text, end="")
    if not (tables := TABLE.findall(text)):
        parser.error("standard input has no table of layouts")

    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(1, len(tables), figsize=(5 * len(tables), 4), squeeze=False, layout="constrained")
    for (title, table), panel in zip(tables, panels[0], strict=True):
        rows = [line.strip("| ").split(" | ") for line in table.splitlines()]
        (_, *connections), *layouts = zip(*rows, strict=True)
        for name, *cells in layouts:
            qps, p99 = zip(*(map(float, cell.split(" / ")) for cell in cells), strict=True)
            panel.plot(qps, p99, marker="o", markersize=3, label=name)
        panel.set(title=f"{title}; {', '.join(connections)} connections", xlabel="searches a second", yscale="log")
        panel.grid(alpha=0.3, which="both")
    panels[0][0].set_ylabel("p99, ms")
    panels[0][0].legend(fontsize="small")
    figure.savefig(out, metadata={"Date": None})


if __name__ == "__main__":
    main()
