"""What the scripts in this folder share. Each is run by `clients.rs` as `SCRIPT HOST:PORT KEYSPACE URL`."""

import json
import sys
import time
import urllib.request
from collections.abc import Callable

from cassandra import InvalidRequest
from cassandra.cluster import Cluster, Session

DB, KEYSPACE, URL = sys.argv[1:]
PATIENCE_SECONDS = 60


def connect() -> Session:
    host, port = DB.split(":")
    return Cluster([host], port=int(port)).connect(KEYSPACE)


def eventually(search: Callable[[], object], expected: object) -> None:
    """Waits until a search gives what is expected. A new index refuses searches until it is built."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            found = search()
        except InvalidRequest as error:
            found = error
        if found == expected:
            return
        assert time.monotonic() < deadline, f"expected {expected!r}, found {found!r}"
        time.sleep(0.05)


def refusal(search: Callable[[], object]) -> str:
    try:
        found = search()
    except InvalidRequest as error:
        return str(error)
    raise AssertionError(f"not refused; found {found!r}")


def searches_served() -> int:
    """Pilotfish's own count of the searches in this keyspace."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{URL}/api/v1/overview", timeout=PATIENCE_SECONDS) as answer:
        return sum(index["searches"] for index in json.load(answer)["indexes"] if index["keyspace"] == KEYSPACE)
