"""What a stress case works with: a keyspace, a service of its own under a cap on memory, and its figures."""

import json
import os
import resource
import signal
import socket
import subprocess
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import Request, urlopen

import numpy as np
from cassandra.query import BatchStatement, BatchType

DIMENSIONS = 128
MEMORY_LIMIT = "512MiB"
# The process ends if it maps more writable memory than this, touched or not.
CAP_BYTES = 1536 << 20
PATIENCE_SECONDS = 600
ROWS_PER_BATCH = 50

Json = dict[str, Any]
Key = tuple[int, int]


class Memory(NamedTuple):
    """What the indexes count, and what the process holds beyond what it did without them, in bytes."""

    counted: int
    resident: int


class Rig:
    def __init__(self, session: Any, serve: list[str]) -> None:
        self.session, self._random = session, np.random.default_rng(0)
        # Like embeddings, the vectors have far fewer degrees of freedom than components.
        self._basis = self._random.normal(size=(16, DIMENSIONS))
        self.address = ("127.0.0.1", free_port())
        self._url = f"http://127.0.0.1:{self.address[1]}"
        command = [*serve, "--listen", f"127.0.0.1:{self.address[1]}", "--memory-limit", MEMORY_LIMIT, "--log", "error"]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE)
        resource.prlimit(self._process.pid, resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
        if not (self._process.stdout and self._process.stdout.readline()):
            raise SystemExit(f"{' '.join(command)} did not start")
        self.wait(lambda: self.call("/api/v1/status") == '"SERVING"')
        self.idle_bytes = self._status_bytes("RssAnon")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def create_table(self, name: str, options: str = "") -> None:
        columns = f"p int, c int, v vector<float, {DIMENSIONS}>, s int STATIC, PRIMARY KEY (p, c)"
        self.session.execute(f"CREATE TABLE stress.{name} ({columns}) {options}")

    def create_index(self, name: str, table: str, columns: str = "v", **options: int) -> None:
        create = f"CREATE CUSTOM INDEX {name} ON stress.{table} ({columns}) USING 'vector_index' WITH OPTIONS = %s"
        self.session.execute(create, ({key: str(value) for key, value in options.items()},))

    def vector(self) -> Any:
        return self._random.normal(size=16) @ self._basis

    def write(self, table: str, keys: Iterable[Key], ttl: Callable[[], int] | None = None) -> None:
        """Gives each row a new vector, and its partition a new static value."""
        using = " USING TTL ?" if ttl else ""
        insert = self.session.prepare(f"INSERT INTO stress.{table} (p, c, v, s) VALUES (?, ?, ?, ?){using}")
        pending: deque[Any] = deque()
        rows = iter(keys)
        while some := list(islice(rows, ROWS_PER_BATCH)):
            batch = BatchStatement(BatchType.UNLOGGED)
            for p, c in some:
                bound = insert.bind([p, c, None, c, *([ttl()] if ttl else [])])
                # The driver would pack the vector a float at a time.
                bound.values[2] = self.vector().astype(">f4").tobytes()
                batch.add(bound)
            pending.append(self.session.execute_async(batch))
            if len(pending) > 4:
                pending.popleft().result()
        for write in pending:
            write.result()

    def call(self, path: str, body: Json | None = None) -> str:
        data = json.dumps(body).encode() if body else None
        with urlopen(Request(self._url + path, data, {"Content-Type": "application/json"}), timeout=60) as response:
            return str(response.read().decode())

    def indexes(self) -> list[Json]:
        return list(json.loads(self.call("/api/v1/overview"))["indexes"])

    def rows(self) -> int:
        return sum(index["count"] for index in self.indexes())

    def metric(self, name: str) -> float:
        lines = self.call("/metrics").splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.split("{")[0].split(" ")[0] == name)

    def wait(self, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_done():
            if time.monotonic() > deadline:
                raise SystemExit(f"the service did not get there in time: {self.indexes()}")
            time.sleep(0.02)

    def wait_for_rows(self, rows: int) -> None:
        """Until the indexes hold so many between them, and have applied all that they have read."""

        def is_in_step(index: Json) -> bool:
            return bool(index["status"] == "SERVING" and not index["behind"] and index["lag_seconds"] < 0.5)

        self.wait(lambda: self.rows() == rows and all(map(is_in_step, self.indexes())))

    def memory(self) -> Memory:
        """Taken once the service has had time to give back what it has freed."""
        time.sleep(3)
        counted = sum(index["memory_bytes"] for index in self.indexes())
        return Memory(counted, self._status_bytes("RssAnon") - self.idle_bytes)

    def peak_bytes(self) -> int:
        return self._status_bytes("VmHWM")

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self._process.pid}/stat").read_text().split()[13:15]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def _status_bytes(self, name: str) -> int:
        lines = Path(f"/proc/{self._process.pid}/status").read_text().splitlines()
        return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(name))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])
