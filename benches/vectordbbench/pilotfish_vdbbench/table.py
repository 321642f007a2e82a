"""The benchmark's table, through the ordinary CQL driver."""

import socket
import struct
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile, NoHostAvailable
from cassandra.policies import DCAwareRoundRobinPolicy, TokenAwarePolicy
from cassandra.query import BoundStatement, tuple_factory

from . import BenchError

KEYSPACE = "pilotfish_bench"
TABLE = f"{KEYSPACE}.items"
INDEX = "by_embedding"

Row = tuple[int, str | None, Sequence[float]]


@dataclass(frozen=True)
class Database:
    address: str
    user: str | None = None
    password_file: Path | None = None


class Table:
    def __init__(self, database: Database) -> None:
        host, _, port = database.address.rpartition(":")
        if not host or not port.isdigit():
            raise BenchError(f"write --db like 127.0.0.1:9042, not {database.address!r}")
        login = None
        if database.user and database.password_file:
            login = PlainTextAuthProvider(database.user, database.password_file.read_text().rstrip("\r\n"))
        profile = ExecutionProfile(
            TokenAwarePolicy(DCAwareRoundRobinPolicy()), row_factory=tuple_factory, request_timeout=120
        )
        self._cluster = Cluster(
            [host.strip("[]")],
            int(port),
            auth_provider=login,
            execution_profiles={EXEC_PROFILE_DEFAULT: profile},
            # The newest that both databases speak; and floats do not compress.
            protocol_version=4,
            compression=False,
            # The driver writes 4 KiB at a time. Without this, the rest of a longer vector waits 40 ms for an ACK.
            sockopts=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
        )
        try:
            self._session = self._cluster.connect()
        except NoHostAvailable as error:
            advice = "start `pilotfish dev`, or give --db"
            raise BenchError(f"cannot reach the database at {database.address}: {error}; {advice}") from error
        self._prepared: dict[str, Any] = {}

    def close(self) -> None:
        self._cluster.shutdown()

    def replace(self, dimensions: int) -> None:
        """Leaves a keyspace that exists as it is, so that its replication can be chosen."""
        self._session.execute(
            f"CREATE KEYSPACE IF NOT EXISTS {KEYSPACE} WITH tablets = {{'enabled': true}}"
            " AND replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 1}"
        )
        self._session.execute(f"DROP TABLE IF EXISTS {TABLE}")
        self._session.execute(
            f"CREATE TABLE {TABLE} (id bigint PRIMARY KEY, label text, embedding vector<float, {dimensions}>)"
        )
        self._prepared.clear()

    def create_index(
        self, options: Mapping[str, object], columns: str = "embedding", kind: str = "vector_index"
    ) -> None:
        create = f"CREATE CUSTOM INDEX IF NOT EXISTS {INDEX} ON {TABLE} ({columns}) USING %s WITH OPTIONS = %s"
        self._session.execute(create, (kind, {name: str(value) for name, value in options.items()}))

    def drop_index(self) -> None:
        self._session.execute(f"DROP INDEX {KEYSPACE}.{INDEX}")
        self._prepared.clear()

    def is_built(self) -> bool:
        """Whether Cassandra has finished building an index of its own."""
        # `table_name` holds the keyspace.
        select = 'SELECT index_name FROM system."IndexInfo" WHERE table_name = %s AND index_name = %s'
        return bool(self._session.execute(select, (KEYSPACE, INDEX)).current_rows)

    def insert(self, rows: Iterable[Row], in_flight: int) -> None:
        pending: deque[Any] = deque()
        for key, label, vector in rows:
            if len(pending) == in_flight:
                pending.popleft().result()
            if label is None:
                insert = self._bind(f"INSERT INTO {TABLE} (id, embedding) VALUES (?, ?)", [key, None], vector)
            else:
                text = f"INSERT INTO {TABLE} (id, label, embedding) VALUES (?, ?, ?)"
                insert = self._bind(text, [key, label, None], vector)
            pending.append(self._session.execute_async(insert))
        for write in pending:
            write.result()

    def search(
        self, vector: Sequence[float], k: int, where: tuple[str, object] | None = None, read_rows: bool = True
    ) -> list[int]:
        """`where` is a condition with one marker, and the marker's value."""
        order = f"ORDER BY embedding ANN OF ? LIMIT {k}"
        options = "" if read_rows else " WITH ann_options = {'read_rows': false}"
        if where is None:
            select = self._bind(f"SELECT id FROM {TABLE} {order}{options}", [None], vector)
        else:
            text = f"SELECT id FROM {TABLE} WHERE {where[0]} {order} ALLOW FILTERING{options}"
            select = self._bind(text, [where[1], None], vector)
        return [key for (key,) in self._session.execute(select).current_rows]

    def _bind(self, text: str, values: list[object], vector: Sequence[float]) -> BoundStatement:
        """Puts the vector in the last place. The driver would pack it a float at a time, in Python."""
        if text not in self._prepared:
            self._prepared[text] = self._session.prepare(text)
        bound = self._prepared[text].bind(values)
        bound.values[-1] = struct.pack(f">{len(vector)}f", *vector)
        return bound
