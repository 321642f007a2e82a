"""Made the files in this folder, with a build of commit 44f9786: `python make.py PILOTFISH FOLDER`.

They stand for what users have stored, so they must never be made again by a later release.
`table.rs` has the same formulas, for the tests that open them.
"""

import json
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cassandra.cluster import Cluster
from cassandra.query import dict_factory

KEYSPACE = "CREATE KEYSPACE shop WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 1}"

# Each table's dimensions, and how many rows are written to it. An index has a graph from 257 rows.
TABLES = {"trio": (48, 340), "small": (48, 720), "medium": (384, 310), "large": (1024, 310)}

# The flags of each `pilotfish serve`.
SERVICES = {"whole": {}, "other": {"shard": "0/2"}, "shard": {"shard": "1/2"}, "usearch": {"engine": "usearch"}}

# Each index's table, target, similarity function and quantization, and the service whose snapshot is kept.
INDEXES = {
    "trio_colour": ("trio", "embedding, colour, region", "cosine", "f32", "whole"),
    "trio_price": ("trio", "embedding, price", "cosine", "f32", "whole"),
    "trio_euclidean": ("trio", "embedding", "euclidean", "f32", "whole"),
    "small_local": ("small", "(shelf), embedding, price", "cosine", "f32", "whole"),
    "small_shard": ("small", "embedding, colour", "dot_product", "f32", "shard"),
    "small_usearch": ("small", "embedding, price", "cosine", "f16", "usearch"),
    "medium_f32": ("medium", "embedding", "cosine", "f32", "whole"),
    "medium_f16": ("medium", "embedding, region", "dot_product", "f16", "whole"),
    "medium_i8": ("medium", "embedding", "cosine", "i8", "whole"),
    "medium_b1": ("medium", "embedding", "cosine", "b1", "whole"),
    "large_bf16": ("large", "embedding", "euclidean", "bf16", "whole"),
}

# The tables of the `dev` folder. The first has the usual log, whose rows expire; the second's are kept for ever.
DEV_TABLES = {"items": "", "audited": "AND cdc = {'enabled': true, 'ttl': 0}"}
DEV_DIMENSIONS, DEV_ROWS = 16, 340


def draw(a, b):
    """An odd number from -15 to 15."""
    mixed = (a * 65_537 + b + 1) * 0x9E3779B1 % 2**32
    mixed = (mixed ^ mixed >> 15) * 0x85EBCA6B % 2**32
    return 2 * (mixed >> 28) - 15


def vector(id, dimensions):
    """Near a space of eight dimensions, so that a row has clear neighbours. Every value is exact in an f32."""
    return [
        (sum(draw(id, axis) * draw(10_000 + axis, at) for axis in range(8)) + 4 * draw(id, 8 + at)) / 1024
        for at in range(dimensions)
    ]


def row(id, dimensions):
    return {
        "tenant": id % 32,
        "id": id,
        "region": ["north", "south", "east"][id % 32 % 3],
        "colour": None if id % 11 == 0 else ["red", "green", "blue"][id % 3],
        "price": id * 37 % 100,
        "shelf": None if id % 50 == 7 else 0 if id % 4 else 1 + id % 3,
        "embedding": None if id % 100 == 9 else vector(id, dimensions),
    }


def create_table(session, table, dimensions, options=""):
    session.execute(
        f"CREATE TABLE shop.{table} (tenant int, id int, region text STATIC, colour text, price int, shelf int, "
        f"embedding vector<float, {dimensions}>, PRIMARY KEY (tenant, id)) WITH CLUSTERING ORDER BY (id DESC) {options}"
    )


def insert_rows(session, table, dimensions, rows):
    for id in range(rows):
        session.execute(f"INSERT INTO shop.{table} JSON %s", [json.dumps(row(id, dimensions))])


def delete_rows(session, table, rows):
    for id in range(3, rows, 10):
        session.execute(f"DELETE FROM shop.{table} WHERE tenant = %s AND id = %s", [id % 32, id])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(*arguments):
    """Gives the last word of the command's first line, and at the end stops it with SIGTERM."""
    with subprocess.Popen([sys.argv[1], *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
    assert process.returncode == 0


@contextmanager
def database(folder, *flags):
    port = free_port()
    dev = running("dev", "--dir", folder, "--cql-port", port, "--listen", f"127.0.0.1:{free_port()}", *flags)
    with dev, Cluster(port=port) as cluster:
        session = cluster.connect()
        session.row_factory, session.default_timeout = dict_factory, 60
        session.execute(KEYSPACE)
        yield session, port


def wait_until_serving(addresses):
    deadline = time.monotonic() + 120
    for address in addresses:
        while True:
            indexes = json.load(urllib.request.urlopen(f"http://{address}/api/v1/overview"))["indexes"]
            if [index["status"] for index in indexes] == ["SERVING"] * len(INDEXES):
                break
            assert time.monotonic() < deadline, indexes
            time.sleep(0.2)


def describe_table(session, table):
    where = "WHERE keyspace_name = 'shop' AND table_name = %s"
    columns = f"SELECT column_name, kind, position, clustering_order, type FROM system_schema.columns {where}"
    return {
        "id": str(session.execute(f"SELECT id FROM system_schema.tables {where}", [table]).one()["id"]),
        "rows": TABLES[table][1],
        "columns": list(session.execute(columns, [table])),
    }


def make_snapshots(scratch, out):
    with database(scratch / "node", "--db-only") as (session, port):
        for table, shape in TABLES.items():
            create_table(session, table, shape[0])
            insert_rows(session, table, *shape)
        for index, (table, target, similarity, quantization, _) in INDEXES.items():
            options = {"similarity_function": similarity, "quantization": quantization}
            session.execute(
                f"CREATE CUSTOM INDEX {index} ON shop.{table} ({target}) USING 'vector_index' WITH OPTIONS = {options}"
            )
        with ExitStack() as services:
            addresses = {service: f"127.0.0.1:{free_port()}" for service in SERVICES}
            for service, flags in SERVICES.items():
                flags = {
                    "db": f"127.0.0.1:{port}",
                    "listen": addresses[service],
                    "data-dir": scratch / service,
                    **flags,
                }
                if "shard" in flags:
                    flags["peers"] = f"{addresses['other']},{addresses['shard']}"
                arguments = [f"--{name}={value}" for name, value in flags.items()]
                services.enter_context(running("serve", "--drain-time=0s", *arguments))
            wait_until_serving(addresses.values())
            # After the scans, so that the rows leave gaps among the slots.
            for table, (_, rows) in TABLES.items():
                delete_rows(session, table, rows)
            # Ample time to read the log. The tests count the rows, so they would notice a shortfall.
            time.sleep(15)

        manifest = {"tables": {table: describe_table(session, table) for table in TABLES}, "indexes": {}}
        for found in session.execute("SELECT * FROM system_schema.indexes WHERE keyspace_name = 'shop'"):
            index = found["index_name"]
            service = INDEXES[index][-1]
            [file] = (scratch / service).glob(f"shop-{index}-*.snapshot")
            shutil.copyfile(file, out / file.name)
            entry = {"file": file.name, "table": found["table_name"], "options": dict(found["options"])}
            manifest["indexes"][index] = {**entry, "shard": "0/1", "engine": "native", **SERVICES[service]}
    (out / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")


def without_owner(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def make_dev_folder(folder, out):
    with database(folder) as (session, _):
        for table, options in DEV_TABLES.items():
            create_table(session, table, DEV_DIMENSIONS, options)
            session.execute(f"CREATE CUSTOM INDEX ON shop.{table} (embedding, price) USING 'vector_index'")
            insert_rows(session, table, DEV_DIMENSIONS, DEV_ROWS)
            delete_rows(session, table, DEV_ROWS)
    # A clean stop leaves nothing in the commit log, and every start writes the settings again.
    with tarfile.open(out / "dev.tar.gz", "w:gz", format=tarfile.GNU_FORMAT) as archive:
        for name in ["pilotfish-version", "data"]:
            archive.add(folder / name, name, filter=without_owner)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make_snapshots(Path(scratch), Path(sys.argv[2]))
        make_dev_folder(Path(scratch) / "dev", Path(sys.argv[2]))
