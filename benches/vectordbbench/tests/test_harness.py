"""The installed command and VectorDBBench itself, against a real `pilotfish dev`: `make test-vectordbbench`."""

import json
import socket
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

from pilotfish_vdbbench.table import Database, Table
from test_truth import random_set

BRIEFLY = ["--concurrency", "1", "--duration", "1", "--warm-up", "1"]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


class Harness(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.data = str(cls.folder / "random")
        random_set("euclidean", 2000, queries=50).write(Path(cls.data))
        port, listen = free_port(), f"127.0.0.1:{free_port()}"
        cls.flags = ["--db", f"127.0.0.1:{port}", "--url", f"http://{listen}", "--out", str(cls.folder), *BRIEFLY]
        dev = ["pilotfish", "dev", "--dir", cls.folder / "db", "--cql-port", str(port), "--listen", listen]
        node = cls.enterClassContext(subprocess.Popen(dev, stdout=subprocess.PIPE, text=True))
        cls.addClassCleanup(node.terminate)
        assert node.stdout.readline().startswith("ready")

    def bench(self, *arguments: str) -> str:
        command = ["pilotfish-vdbbench", *arguments, *self.flags]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=600).stdout

    def test_every_case_finds_the_true_neighbours_by_every_path(self) -> None:
        cases = ["--cases", "plain,label:1,int:1,streaming", "--paths", "cql,cql-keys,http"]
        self.bench("run", self.data, *cases, "--insert-rate", "1000")
        [file] = self.folder.glob("results/test/*.json")
        metrics = [result["metrics"] for result in json.loads(file.read_text())["results"]]
        recalls = [(metric["st_recall_list"] or [metric["recall"]])[-1] for metric in metrics]
        self.assertEqual(len(recalls), 12)
        self.assertGreater(min(recalls), 0.95, recalls)

    def test_the_drivers_sockets_have_tcp_nodelay(self) -> None:
        with closing(Table(Database(self.flags[1]))) as table:
            [pool] = table._session.get_pools()
            [connection] = pool.get_connections()
            self.assertTrue(connection._socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY))

    def test_a_built_in_set_offers_every_case(self) -> None:
        cases = self.bench("run", "OpenAISmall", "--cases", "plain,label:1,int:1,streaming", "--dry-run")
        self.assertEqual(cases.count("50000 x 1536"), 4)
        self.assertIn("neighbors_int_99p.parquet", cases)

    def test_sai_and_pilotfish_both_answer_from_the_subset(self) -> None:
        rows = [line.split("|") for line in self.bench("sai", self.data, "--rows", "1000").splitlines()]
        sai, ours = (float(row[3]) for row in rows if len(row) == 7 and row[1].split()[0] in ("SAI", "Pilotfish,"))
        self.assertGreater(min(sai, ours), 0.9)
