#!/usr/bin/env python3
"""Runs each kind of heavy use at its usual size and at ten times that, and prints what the service spent.

It starts a Cassandra of its own, and for each run a service under a cap on memory. It needs Linux.
"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing

from cases import CASES
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile
from rig import Rig, free_port

HEADINGS = ["Case", "Size", "CPU, s", "Peak, MiB", "Counted, MiB", "Resident, MiB", "Also"]
KEYSPACE = "CREATE KEYSPACE stress WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 1}"


def main() -> None:
    by_name = {case.__name__: case for case in CASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=by_name, default=list(by_name))
    parser.add_argument("--scales", nargs="+", type=int, default=[1, 10])
    parser.add_argument("--pilotfish", default="target/release/pilotfish", metavar="PROGRAM")
    args = parser.parse_args()

    with ExitStack() as stack:
        folder, port = stack.enter_context(tempfile.TemporaryDirectory()), free_port()
        dev = [args.pilotfish, "dev", "--db-only", "--dir", folder, "--cql-port", str(port), "--log", "error"]
        dev += ["--listen", f"127.0.0.1:{free_port()}"]
        node = stack.enter_context(subprocess.Popen(dev, stdout=subprocess.PIPE))
        stack.callback(node.terminate)
        if not (node.stdout and node.stdout.readline()):
            sys.exit("the database did not start")
        profiles = {EXEC_PROFILE_DEFAULT: ExecutionProfile(request_timeout=120)}
        cluster = Cluster(["127.0.0.1"], port, execution_profiles=profiles, schema_metadata_enabled=False)
        session = stack.enter_context(cluster).connect()

        print("| " + " | ".join(HEADINGS) + " |\n|---|---|---:|---:|---:|---:|---|")
        for name in args.cases:
            for scale in args.scales:
                session.execute(KEYSPACE)
                with closing(Rig(session, [args.pilotfish, "serve", "--db", f"127.0.0.1:{port}"])) as rig:
                    size, memory, remark = by_name[name](rig, scale)
                    sizes = [f"{it / 2**20:.1f}" for it in (rig.peak_bytes(), *memory)]
                    cells = [name.replace("_", " "), size, f"{rig.cpu_seconds():.1f}", *sizes, remark]
                print("| " + " | ".join(cells) + " |", flush=True)
                session.execute("DROP KEYSPACE stress")
        print(f"\nWith no index, the service held {rig.idle_bytes / 2**20:.1f} MiB. That is left out of Resident.")


if __name__ == "__main__":
    main()
