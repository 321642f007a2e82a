"""pgvector, through VectorDBBench's own client for it."""

import os
from argparse import Namespace

from vectordb_bench.backend.clients.pgvector.config import PgVectorConfig, PgVectorHNSWConfig

from . import BenchError


def connect(url: str) -> PgVectorConfig:
    """Creates the extension, which the client needs before it gets to create it."""
    try:
        import psycopg
    except ImportError as error:
        raise BenchError("--pgvector needs the extra: pip install './benches/vectordbbench[pgvector]'") from error
    try:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
            version = connection.execute("SELECT extversion FROM pg_extension WHERE extname = 'vector'").fetchall()
            info = connection.info
            return PgVectorConfig(
                version=version[0][0],
                host=info.host,
                port=info.port,
                db_name=info.dbname,
                user_name=info.user,
                password=info.password or "none",
                table_name="pilotfish_bench",
            )
    except psycopg.Error as error:
        raise BenchError(f"cannot use the PostgreSQL that --pgvector names: {error}") from error


def index_config(args: Namespace, ef_search: int, before_load: bool) -> PgVectorHNSWConfig:
    """Pilotfish's graph settings, and the means to build in memory on every core."""
    return PgVectorHNSWConfig(
        m=args.m,
        ef_construction=args.ef_construction,
        ef_search=ef_search,
        maintenance_work_mem=args.pgvector_build_memory,
        max_parallel_workers=os.cpu_count(),
        create_index_before_load=before_load,
        create_index_after_load=not before_load,
    )
