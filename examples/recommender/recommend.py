#!/usr/bin/env python3
"""Recommends things by what you say you want. Start `pilotfish dev` first.

recommend.py load                      the sample: animals, artifacts, foods and plants
recommend.py load films.csv            or your own films or products, in its place
recommend.py ask "a sweet tropical fruit" --category food
recommend.py ask 1892 --by words       or `--by both`, for what an embedding misses: dates, codes, rare names
recommend.py ask                       type phrases; `food: something spicy` keeps to a category
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
from cassandra import InvalidRequest
from cassandra.cluster import Cluster, NoHostAvailable, Session
from catalogue import HEADINGS, CatalogueError, Item, read_csv, read_sample
from embedder import Embedder

TABLE = "recommender.items"

# For each way to search, its score and its ordering.
RANKINGS = {
    "meaning": ("similarity_cosine(embedding, :wish)", "embedding ANN OF :wish"),
    "words": ("BM25(description, :words)", "description BM25 OF :words"),
    "both": ("RRF()", "RRF(embedding ANN OF :wish, description BM25 OF :words)"),
}


def load(session: Session, db: str, items: list[Item]) -> int:
    """Embeds the items, and leaves table, index and writing to `pilotfish load`."""
    if not items:
        raise CatalogueError("the file has no rows")
    if not shutil.which("pilotfish"):
        sys.exit("error: `pilotfish` is not on the PATH; install it with `cargo install --path .`")
    print(f"Embedding {len(items):,} descriptions.", flush=True)
    vectors = Embedder().embed([f"{item.title}: {item.description}" for item in items])
    session.execute(f"DROP TABLE IF EXISTS {TABLE}")
    with tempfile.TemporaryDirectory() as folder:
        vector_file, row_file = Path(folder, "vectors.npy"), Path(folder, "rows.jsonl")
        np.save(vector_file, vectors)
        row_file.write_text("".join(json.dumps(asdict(item)) + "\n" for item in items))
        flags = ["--table", TABLE, "--filter-columns", "category", "--db", db]
        flags += ["--text-columns", "description", "--analyzer", "english"]
        return subprocess.run(["pilotfish", "load", vector_file, row_file, *flags], check=False).returncode


class Recommender:
    def __init__(self, session: Session, by: str) -> None:
        score, ordering = RANKINGS[by]
        select = f"SELECT title, description, category, {score} AS score FROM {TABLE}"
        best = f"ORDER BY {ordering} LIMIT 5"
        self.session = session
        self.overall = session.prepare(f"{select} {best}")
        self.in_category = session.prepare(f"{select} WHERE category = :category {best} ALLOW FILTERING")
        self.embedder = Embedder()

    def answer(self, phrase: str, category: str | None) -> bool:
        """Prints the best items, and says whether there were any."""
        wish = self.embedder.embed([phrase])[0].tolist()
        values = {"wish": wish, "words": phrase, "category": (category or "").strip().casefold()}
        rows = list(self.session.execute(self.in_category if category else self.overall, values))
        for row in rows:
            print(f"{row.score:.3f}  {row.title} [{row.category}]: {row.description[:100]}")
        return bool(rows)


def ask(session: Session, phrase: str | None, category: str | None, by: str) -> int:
    recommender = Recommender(session, by)
    if phrase:
        if not recommender.answer(phrase, category):
            print(f"Nothing matches in the category {category!r}." if category else "Nothing matches.")
        return 0
    while True:
        try:
            line = input("> ")
        except (EOFError, KeyboardInterrupt):
            return 0
        prefix, _, rest = line.partition(":")
        # What stands before a colon may be no category, but the start of the phrase.
        if line.strip() and not (rest.strip() and recommender.answer(rest, prefix)):
            recommender.answer(line, category)


def main() -> int:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--db", default="127.0.0.1:9042", metavar="HOST:PORT")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    loading = commands.add_parser("load", parents=[common], help=f"embed a catalogue, replacing {TABLE}")
    loading.add_argument("csv", nargs="?", type=Path)
    for part in HEADINGS:
        loading.add_argument(f"--{part}", metavar="HEADING", help=f"the CSV's column for the {part}")
    asking = commands.add_parser("ask", parents=[common], help="answer phrases")
    asking.add_argument("phrase", nargs="?")
    asking.add_argument("--category")
    asking.add_argument("--by", choices=RANKINGS, default="meaning", help="what ranks the items")
    args = parser.parse_args()

    host, _, port = args.db.partition(":")
    try:
        with Cluster([host], port=int(port or 9042)) as cluster:
            if args.command == "ask":
                return ask(cluster.connect(), args.phrase, args.category, args.by)
            chosen = {part: heading for part in HEADINGS if (heading := getattr(args, part))}
            items = read_csv(args.csv, chosen) if args.csv else read_sample()
            return load(cluster.connect(), args.db, items)
    except NoHostAvailable:
        sys.exit(f"error: no database answers at {args.db}; start `pilotfish dev`")
    except InvalidRequest as error:
        sys.exit(f"error: {error}\nHas `recommend.py load` been run?")
    except (CatalogueError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    sys.exit(main())
