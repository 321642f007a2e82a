"""Results as Markdown tables."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .workload import Kind, Workload

# VectorDBBench numbers the searches that follow the stream 100 and 110.
STAGES = {100: "all written", 110: "all indexed"}


class Line(NamedTuple):
    system: str
    workload: Workload
    beam: int
    metric: Any


def name(db_config: Any) -> str:
    return str(db_config.db_label or f"pgvector {db_config.version}")


def show(lines: list[Line]) -> None:
    searches, stages = [], []
    order = [line.workload for line in lines]
    for system, workload, beam, m in sorted(lines, key=lambda line: order.index(line.workload)):
        if workload.kind != Kind.STREAMING:
            busiest = m.conc_qps_list.index(m.qps)
            p99s = _ms(m.conc_latency_p99_list[busiest]), _ms(m.serial_latency_p99)
            load = f"{m.load_duration:.1f}"
            searches.append([workload, system, beam, m.recall, f"{m.qps:,.0f}", m.conc_num_list[busiest], *p99s, load])
        by_stage = (m.st_search_stage_list, m.st_recall_list, m.st_max_qps_list_list, m.st_serial_latency_p99_list)
        for stage, recall, qps, p99 in zip(*by_stage, strict=True):
            when, writing = STAGES.get(stage, f"{stage}% written"), f"{m.insert_duration:.1f}"
            stages.append([system, when, recall, f"{qps:,.0f}" if qps else "-", _ms(p99), writing])
    table(["Case", "System", "ef", "Recall", "QPS", "Clients", "p99, ms", "Serial p99, ms", "Load, s"], searches)
    table(["Streaming into", "Stage", "Recall", "QPS", "Serial p99, ms", "Writing, s"], stages)


def table(headings: list[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        cells = [headings, *([str(cell) for cell in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        print("", *(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells), sep="\n", flush=True)


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:.1f}"
