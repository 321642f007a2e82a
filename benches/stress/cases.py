"""The kinds of heavy use. Each takes a scale, 1 or 10, and tells what it did."""

import json
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple
from urllib.error import HTTPError

from rig import Key, Memory, Rig

ANN = "/api/v1/indexes/stress/by_v/ann"


class Outcome(NamedTuple):
    size: str
    memory: Memory
    remark: str = ""


def tenants(rig: Rig, scale: int) -> Outcome:
    count = 2000 * scale
    _serve(rig, "(p), v")
    rig.write("items", ((p, c) for p in range(count) for c in range(5)))
    rig.wait_for_rows(5 * count)
    full = rig.memory()
    rig.session.execute("DROP INDEX stress.by_v")
    rig.wait(lambda: not rig.indexes())
    return Outcome(f"{count:,} of 5 rows", full, f"{_returned(full, rig.memory())} after DROP INDEX")


def tables(rig: Rig, scale: int) -> Outcome:
    count = 3 * scale
    for number in range(count):
        rig.create_table(f"t{number}")
        rig.write(f"t{number}", _rows(500))
    for number in range(count):
        rig.create_index(f"t{number}", f"t{number}")
    rig.wait_for_rows(500 * count)
    return Outcome(f"{count} of 500 rows", rig.memory())


def indexes_on_a_table(rig: Rig, scale: int) -> Outcome:
    count = 2 * scale
    rig.create_table("items")
    for number in range(count):
        # Indexes with the same options would share one graph.
        rig.create_index(f"i{number}", "items", construction_beam_width=118 + number)
    rig.wait(lambda: len(rig.indexes()) == count)
    rig.write("items", _rows(3000))
    rig.wait_for_rows(3000 * count)
    return Outcome(f"{count} of 3,000 rows", rig.memory())


def rows_in_a_partition(rig: Rig, scale: int) -> Outcome:
    """A static filter column changes as they come, and then 99% of them are deleted at once."""
    count = 5000 * scale
    _serve(rig, "v, s")
    rig.write("items", ((0, c) for c in range(count)))
    rig.wait_for_rows(count)
    full = rig.memory()
    began = time.monotonic()
    rig.session.execute(f"DELETE FROM stress.items WHERE p = 0 AND c >= {count // 100}")
    rig.wait(lambda: rig.rows() == count // 100)
    took = time.monotonic() - began
    return Outcome(f"{count:,}", full, f"99% deleted in {took:.2f} s, {_returned(full, rig.memory())}")


def mass_expiry(rig: Rig, scale: int) -> Outcome:
    _serve(rig)
    count, end = 5000 * scale, int(time.time()) + 8 + 3 * scale
    rig.write("items", _rows(count), ttl=lambda: max(1, end - int(time.time())))
    rig.wait_for_rows(count)
    full = rig.memory()
    if time.time() > end - 1:
        raise SystemExit("the rows expired before they were measured; run this on an idle machine")
    rig.wait(lambda: rig.rows() < count // 2)
    late = time.time() - end
    rig.wait_for_rows(0)
    return Outcome(f"{count:,} rows", full, f"gone {late:.2f} s after their second, {_returned(full, rig.memory())}")


def re_embedding(rig: Rig, scale: int) -> Outcome:
    count = 4000 * scale
    _serve(rig)
    for _ in range(2):
        rig.write("items", _rows(count))
        rig.wait_for_rows(count)
    return Outcome(f"{count:,} rows", rig.memory())


def backlog(rig: Rig, scale: int) -> Outcome:
    """The service stands still while rows are written: first without a TTL, and then with one."""
    count, statements = 3000 * scale, []
    _serve(rig)
    for turn, ttl in enumerate([None, lambda: 86_400]):
        before = rig.metric("pilotfish_cql_statements_total")
        with rig.frozen():
            rig.write("items", _rows(count, first=turn * count), ttl)
            time.sleep(2)
        rig.wait_for_rows((turn + 1) * count)
        statements.append(rig.metric("pilotfish_cql_statements_total") - before)
    return Outcome(
        f"{count:,} writes, twice", rig.memory(), "{:,.0f} statements, and {:,.0f} with a TTL".format(*statements)
    )


def overload(rig: Rig, scale: int) -> Outcome:
    """Rows are rewritten flat out, beside exact searches and callers that never read their large answers."""
    count, seconds = 20_000, 60 * scale
    _serve(rig)
    rig.write("items", _rows(count))
    rig.wait_for_rows(count)
    end = time.monotonic() + seconds

    def search() -> None:
        while time.monotonic() < end:
            try:
                rig.call(ANN, {"vector": query, "limit": 1000, "exact": True})
            except HTTPError as error:
                if error.code != 429:
                    raise

    def ask_and_never_read() -> None:
        body = json.dumps({"vector": query, "limit": count})
        request = f"POST {ANN} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
        while time.monotonic() < end:
            with ExitStack() as callers:
                for _ in range(300):
                    callers.enter_context(socket.create_connection(rig.address)).sendall(request * 12)
                time.sleep(max(0, min(15, end - time.monotonic())))

    query = rig.vector().tolist()
    with ThreadPoolExecutor(9) as pool:
        jobs = [pool.submit(job) for job in [ask_and_never_read, *[search] * 8]]
        while time.monotonic() < end:
            rig.write("items", _rows(count // 10))
        for job in jobs:
            job.result()
    began = time.monotonic()
    rig.wait_for_rows(count)
    took, refused = time.monotonic() - began, rig.metric("pilotfish_refused_requests_total")
    return Outcome(f"{scale} min", rig.memory(), f"{refused:,.0f} refused, in step {took:.0f} s later")


CASES: list[Callable[[Rig, int], Outcome]] = [
    tenants,
    tables,
    indexes_on_a_table,
    rows_in_a_partition,
    mass_expiry,
    re_embedding,
    backlog,
    overload,
]


def _serve(rig: Rig, columns: str = "v") -> None:
    rig.create_table("items")
    rig.create_index("by_v", "items", columns)
    rig.wait(lambda: bool(rig.indexes()))
    rig.wait_for_rows(0)


def _rows(count: int, first: int = 0) -> list[Key]:
    return [divmod(row, 50) for row in range(first, first + count)]


def _returned(full: Memory, after: Memory) -> str:
    return f"{1 - after.resident / full.resident:.0%} of the memory returned"
