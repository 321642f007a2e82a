"""One case on one system, run by VectorDBBench's own runner."""

import time
from argparse import Namespace
from itertools import cycle
from typing import Any

from vectordb_bench.backend.assembler import Assembler
from vectordb_bench.backend.clients import DB
from vectordb_bench.backend.task_runner import CaseRunner
from vectordb_bench.interface import benchmark_runner
from vectordb_bench.metric import Metric, calc_vector_metrics
from vectordb_bench.models import CaseConfig, ConcurrencySearchConfig, TaskConfig, TaskStage

from . import BenchError
from .cases import Choice
from .client import Pilotfish, PilotfishConfig, PilotfishIndexConfig
from .recall import narrowest_beam
from .redis_sets import RedisConfig, RedisIndexConfig, VectorSet

# The most that pgvector's hnsw.ef_search takes.
WIDEST_BEAM = 1000

LOAD = [TaskStage.DROP_OLD, TaskStage.LOAD]
SEARCH = [TaskStage.SEARCH_CONCURRENT, TaskStage.SEARCH_SERIAL]


class Task(CaseRunner):  # type: ignore[misc]
    """VectorDBBench's databases are a closed list. Those that it lacks stand in for its spare one, `Test`."""

    @classmethod
    def assemble(cls, choice: Choice, db_config: Any, index_config: Any, stages: list[Any], args: Namespace) -> "Task":
        search = ConcurrencySearchConfig(num_concurrency=args.concurrency, concurrency_duration=args.duration)
        case = CaseConfig(
            case_id=choice.case_type, custom_case=choice.parameters, k=args.k, concurrency_search_config=search
        )
        db = DB.Test if isinstance(db_config, PilotfishConfig | RedisConfig) else DB.PgVector
        config = TaskConfig(db=db, db_config=db_config, db_case_config=index_config, case_config=case, stages=stages)
        task = cls(**dict(Assembler.assemble("", config, benchmark_runner.dataset_source)))
        if choice.subclass:
            task.ca = choice.subclass(**choice.parameters)
        return task

    def init_db(self, drop_old: bool = True) -> None:
        index = self.config.db_case_config
        if isinstance(index, PilotfishIndexConfig | RedisIndexConfig):
            client = Pilotfish if isinstance(index, PilotfishIndexConfig) else VectorSet
            dimensions, labels = self.ca.dataset.data.dim, self.ca.with_scalar_labels
            self.db = client(dimensions, self.config.db_config.to_dict(), index, drop_old, labels)
        else:
            super().init_db(drop_old)

    def measure(self) -> Metric:
        metric = self.run(drop_old=TaskStage.DROP_OLD in self.config.stages)
        # The streaming runner only logs its failures.
        if metric.st_ideal_insert_duration and not metric.st_search_stage_list:
            raise BenchError("the streaming case failed; the reason is logged above")
        return metric

    def warm_up(self, seconds: float) -> None:
        """Searches that are not counted, so that a JVM has compiled its read path."""
        self._pre_run(drop_old=False)
        with self.db.init():
            self.db.prepare_filter(self.ca.filters)
            end, queries = time.monotonic() + seconds, cycle(self.ca.dataset.test_data)
            while time.monotonic() < end:
                self.db.search_embedding(next(queries), self.config.case_config.k)

    def beam_for(self, recall: float) -> int:
        """The narrowest ef_search at which a peer has that recall."""
        self._pre_run(drop_old=False)
        return narrowest_beam(self._recall_at, recall, self.config.case_config.k, WIDEST_BEAM)

    def _recall_at(self, ef_search: int) -> float:
        self.config.db_case_config.ef_search = ef_search
        k, data = self.config.case_config.k, self.ca.dataset
        with self.db.init():
            self.db.prepare_filter(self.ca.filters)
            pairs = zip(data.test_data, data.gt_data.iter_rows(), strict=True)
            recalls = [calc_vector_metrics(k, truth, self.db.search_embedding(query, k))[0] for query, truth in pairs]
        # Rounded as VectorDBBench rounds the target.
        return round(float(sum(recalls)) / len(recalls), 4)
