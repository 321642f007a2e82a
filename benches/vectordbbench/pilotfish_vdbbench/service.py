"""One index of a Pilotfish service, over a kept-alive HTTP connection."""

import time
from collections.abc import Callable
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

import orjson

from . import BenchError

POLL_SECONDS = 0.05
# How long an index's status may stay the same while we wait for it.
PATIENCE_SECONDS = 120


class ServedIndex:
    def __init__(self, url: str, keyspace: str, index: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise BenchError(f"write --url like http://127.0.0.1:6080, not {url!r}")
        self._url, self._path = url, f"/api/v1/indexes/{keyspace}/{index}"
        connection = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._connection = connection(parts.netloc, timeout=60)

    def close(self) -> None:
        self._connection.close()

    def search(self, request: dict[str, Any]) -> list[int]:
        status, body = self._call("POST", "ann", orjson.dumps(request))
        if status != HTTPStatus.OK:
            raise BenchError(f"a search was refused with {status}: {body.decode()}")
        ids: list[int] = orjson.loads(body)["primary_keys"]["id"]
        return ids

    def wait_until_holding(self, rows: int) -> None:
        def holds(status: int, body: bytes) -> bool:
            index = orjson.loads(body) if status == HTTPStatus.OK else {}
            return index.get("status") == "SERVING" and index.get("count") == rows

        self._wait(holds, f"serve {rows} rows")

    def wait_until_gone(self) -> None:
        """Or a successor of the same name could be taken for built."""
        self._wait(lambda status, _: status == HTTPStatus.NOT_FOUND, "go")

    def _wait(self, done: Callable[[int, bytes], bool], goal: str) -> None:
        last, since = None, time.monotonic()
        while not done(*(answer := self._call("GET", "status"))):
            if answer != last:
                last, since = answer, time.monotonic()
            elif time.monotonic() - since > PATIENCE_SECONDS:
                raise BenchError(f"the index did not {goal}: {answer[1].decode()}; see `pilotfish status`")
            time.sleep(POLL_SECONDS)

    def _call(self, method: str, route: str, body: bytes | None = None) -> tuple[int, bytes]:
        try:
            self._connection.request(method, f"{self._path}/{route}", body, {"Content-Type": "application/json"})
            response = self._connection.getresponse()
            return response.status, response.read()
        except (OSError, HTTPException) as error:
            self.close()
            raise BenchError(f"cannot reach Pilotfish at {self._url}: {error}; start it, or give --url") from error
