"""Runs VectorDBBench's cases on Pilotfish. Both commands replace the table pilotfish_bench.items."""

import os
import shutil
import sys
from argparse import ArgumentDefaultsHelpFormatter, ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from . import BenchError
from .dataset import NEIGHBOURS
from .workload import Workload

T = TypeVar("T")

# VectorDBBench writes a stream in batches of this many rows.
BATCH = 100


def count(text: str) -> int:
    if not text.isdigit() or int(text) == 0:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def path(text: str) -> str:
    if text not in ("cql", "cql-keys", "http"):
        raise ArgumentTypeError(f"{text!r} is none of cql, cql-keys and http")
    return text


def listed(parse: Callable[[str], T]) -> Callable[[str], list[T]]:
    return lambda text: [parse(item) for item in text.split(",")]


def shared_flags() -> ArgumentParser:
    parser = ArgumentParser(add_help=False)
    add = parser.add_argument
    add("--rows", type=count, metavar="N", help="use only the folder's first rows")
    add("-k", type=count, default=10, help=f"results for each search, up to {NEIGHBOURS}")
    add("--concurrency", type=listed(count), default="1,4,16", metavar="N,N", help="the numbers of clients to try")
    add("--duration", type=count, default=30, metavar="SECONDS", help="how long each is measured")
    add("--warm-up", type=count, default=30, metavar="SECONDS", help="uncounted searches after each load")
    add("--db", default="127.0.0.1:9042", metavar="HOST:PORT", help="a node of the database")
    add("--db-user", metavar="NAME", help="the role to log in as")
    add("--db-password-file", type=Path, metavar="FILE", help="a file that holds its password")
    add("--url", default="http://127.0.0.1:6080", help="the Pilotfish service")
    add("--out", type=Path, default="target/vectordbbench", metavar="DIR", help="for converted data, results and logs")
    return parser


def command_line() -> ArgumentParser:
    parser = ArgumentParser(prog="pilotfish-vdbbench", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> ArgumentParser:
        style = ArgumentDefaultsHelpFormatter
        return commands.add_parser(
            name, parents=[shared_flags()], help=summary, description=summary, formatter_class=style
        )

    add = command("run", "Convert a data set if need be, and run VectorDBBench's cases on it").add_argument
    add("dataset", help="a folder made by make_dataset.py, or a built-in set such as OpenAISmall")
    add(
        "--cases",
        type=listed(Workload.parse),
        default="plain",
        help="any of plain, label:P, int:P and streaming; P percent of the rows pass the filter",
    )
    add("--paths", type=listed(path), default="cql,http", help="any of cql, cql-keys (which reads no rows) and http")
    add("--m", type=count, default=16, help="HNSW's connections for each node")
    add("--ef-construction", type=count, default=128, metavar="N", help="the beam's width when building")
    add("--ef-search", type=count, default=64, metavar="N", help="the width of Pilotfish's beam when searching")
    add("--quantization", default="f32", choices=["f32", "f16", "bf16", "i8", "b1"], help="Pilotfish's")
    add("--insert-rate", type=count, default=500, metavar="ROWS", help="a second, when streaming")
    add("--pgvector", metavar="URL", help="also run the cases on this PostgreSQL")
    add("--pgvector-ef-search", type=count, metavar="N", help="instead of matching Pilotfish's recall in `plain`")
    add("--pgvector-build-memory", default="2GB", metavar="SIZE", help="maintenance_work_mem; it should hold the graph")
    add("--redis", metavar="URL", help="also run the cases on the vector sets of this Redis")
    add("--redis-ef-search", type=count, metavar="N", help="instead of matching Pilotfish's recall in `plain`")
    add("--dry-run", action="store_true", help="convert the data and list the cases, but run none")

    add = command("sai", "Compare Pilotfish with Cassandra's built-in index, through CQL").add_argument
    add("dataset", help="a folder made by make_dataset.py")
    add("--index-first-only", action="store_true", help="skip the loads that make the index afterwards")
    add("--pilotfish", default="pilotfish", metavar="PROGRAM", help="sends the searches; use a release build")
    return parser


def main() -> None:
    try:
        args = command_line().parse_args()
        if args.k > NEIGHBOURS:
            raise BenchError(f"the ground truth has {NEIGHBOURS} neighbours; lower -k")
        if bool(args.db_user) != bool(args.db_password_file):
            raise BenchError("give both --db-user and --db-password-file, or neither")
        if args.command == "run" and args.insert_rate % BATCH:
            raise BenchError(f"--insert-rate must be a multiple of {BATCH}")
        if args.command == "sai" and not shutil.which(args.pilotfish):
            raise BenchError(f"there is no program {args.pilotfish}; name it with --pilotfish")
        # VectorDBBench reads these as it is imported, here and in each process that it starts.
        os.environ.setdefault("LOG_LEVEL", "WARNING")
        os.environ.setdefault("LOG_FILE", str(args.out / "vectordb_bench.log"))
        os.environ.setdefault("RESULTS_LOCAL_DIR", str(args.out / "results"))
        import_module(f".{args.command}", __package__).main(args)
    except (BenchError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit("interrupted")
