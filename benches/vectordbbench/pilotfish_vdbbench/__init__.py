"""VectorDBBench's cases on Pilotfish. The manual is docs/vectordbbench.md."""


class BenchError(Exception):
    """A failure whose message says what to do next."""
