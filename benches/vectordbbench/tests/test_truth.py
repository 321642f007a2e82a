"""The parts that decide what a result means. They need only NumPy."""

import tempfile
import unittest
from pathlib import Path

import numpy as np
from pilotfish_vdbbench import BenchError
from pilotfish_vdbbench.dataset import NEIGHBOURS, ROWS_AT_ONCE, SHARES, Dataset
from pilotfish_vdbbench.recall import narrowest_beam
from pilotfish_vdbbench.workload import Kind, Workload


def random_set(metric: str, rows: int, queries: int = 5) -> Dataset:
    """With vectors of all lengths, so that the two metrics disagree."""
    vectors = np.random.default_rng(1).standard_normal((rows + queries, 8), np.float32)
    train, test = vectors[:rows], vectors[rows:]
    unsolved = Dataset("random", metric, train, test, np.empty(0, np.int64))
    return Dataset("random", metric, train, test, unsolved.nearest_among(np.arange(rows)))


class GroundTruth(unittest.TestCase):
    def test_the_nearest_of_some_rows_are_those_that_a_plain_sort_finds(self) -> None:
        for metric in ("cosine", "euclidean"):
            data = random_set(metric, 3 * ROWS_AT_ONCE)
            for ids in (np.arange(7, 30), np.arange(1, len(data.train), 2)):
                rows = data.train[ids].astype(np.float64)
                if metric == "cosine":
                    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
                expected = [ids[np.linalg.norm(rows - query, axis=1).argsort()[:NEIGHBOURS]] for query in data.test]
                np.testing.assert_array_equal(data.nearest_among(ids), expected)

    def test_a_subset_has_its_own_neighbours(self) -> None:
        data = random_set("cosine", 1000)
        with tempfile.TemporaryDirectory() as folder:
            data.write(Path(folder))
            part = Dataset.read(Path(folder), rows=200)
            self.assertEqual(len(part.train), 200)
            np.testing.assert_array_equal(part.neighbours, data.nearest_among(np.arange(200)))

    def test_a_folder_without_a_data_set_is_refused(self) -> None:
        with tempfile.TemporaryDirectory() as folder, self.assertRaisesRegex(BenchError, "make_dataset.py"):
            Dataset.read(Path(folder))

    def test_each_label_has_its_share_and_no_row_has_two(self) -> None:
        holders = random_set("cosine", 2000).label_holders()
        self.assertEqual([len(holders[share]) for share in SHARES], [2, 4, 10, 20, 40, 100, 200, 400, 1000])
        self.assertEqual(len(np.unique(np.concatenate(list(holders.values())))), 1776)


class EqualRecall(unittest.TestCase):
    def test_the_peer_gets_the_narrowest_beam_that_suffices(self) -> None:
        for needed in range(1, 101):
            self.assertEqual(narrowest_beam(lambda beam: beam / 100, needed / 100, 10, 100), max(needed, 10))

    def test_a_recall_out_of_reach_is_an_error(self) -> None:
        with self.assertRaisesRegex(BenchError, "beam of 100"):
            narrowest_beam(lambda _: 0.5, 0.9, 10, 100)


class Cases(unittest.TestCase):
    def test_a_filter_is_named_by_the_percent_that_pass(self) -> None:
        self.assertEqual(Workload.parse("label:0.1"), Workload(Kind.LABEL, 0.001))
        self.assertEqual(Workload.parse("int:50"), Workload(Kind.INT, 0.5))
        for text in ("label", "int:3", "plain:1", ""):
            self.assertRaises(BenchError, Workload.parse, text)
