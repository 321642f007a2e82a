"""Runs the recommender with the real model, against a `pilotfish dev` of its own. See `make examples`."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
SAMPLE = HERE.parent / "sample"

FILMS = """\ufeffFilms that we own\r
\r
Title;Genre;Plot\r
Cold Orbit;Sci-Fi;An astronaut is stranded on a space station\r
Two Forks;Comedy;"Rival chefs share one kitchen; both burn the soup"\r
Moon Bakery;Comedy;A baker is sent to the moon by mistake\r
;;\r
"""


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


class Recommender(unittest.TestCase):
    folder: Path
    db: str
    service: str

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.db, cls.service = free_address(), free_address()
        flags = ["--dir", str(cls.folder / "db"), "--cql-port", cls.db.split(":")[1], "--listen", cls.service]
        dev = cls.enterClassContext(subprocess.Popen(["pilotfish", "dev", *flags], stdout=subprocess.PIPE, text=True))
        cls.addClassCleanup(dev.terminate)
        assert dev.stdout and any(line.startswith("ready") for line in dev.stdout), "pilotfish dev did not start"

    def run_it(self, *words: str, typed: str = "") -> list[str]:
        command = [sys.executable, str(HERE / "recommend.py"), *words, "--db", self.db]
        environment = os.environ | {"PILOTFISH_URL": self.service}
        done = subprocess.run(command, input=typed, env=environment, capture_output=True, text=True, timeout=600)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.splitlines()

    def test_the_sample_gives_its_known_neighbours_overall_and_within_a_category(self) -> None:
        self.run_it("load")
        rows = [json.loads(line) for line in (SAMPLE / "rows.jsonl").read_text().splitlines()]
        queries = [json.loads(line) for line in (SAMPLE / "queries.jsonl").read_text().splitlines()]
        answers = self.run_it("ask", typed="".join(f"{query['text']}\n" for query in queries))
        for number, query in enumerate(queries):
            self.assertIn(f"  {rows[query['nearest'][0]]['name']} [", answers[5 * number])

        answers = self.run_it("ask", queries[0]["text"], "--category", "Plant")
        self.assertEqual(["[plant]" in line for line in answers], [True] * 5)

        found = {by: "".join(self.run_it("ask", "1892", "--by", by)) for by in ("meaning", "words", "both")}
        self.assertEqual([by for by in found if "tobacco mosaic virus" in found[by]], ["words", "both"])

    def test_a_csv_as_a_spreadsheet_saves_it_takes_the_samples_place(self) -> None:
        films = self.folder / "films.csv"
        films.write_bytes(FILMS.encode())
        self.run_it("load", str(films))
        overall = self.run_it("ask", "lost in space")
        self.assertEqual(len(overall), 3)
        self.assertIn("Cold Orbit", overall[0])
        self.assertIn("Moon Bakery", self.run_it("ask", typed="comedy: lost in space\n")[0])


if __name__ == "__main__":
    unittest.main()
