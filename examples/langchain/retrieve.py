#!/usr/bin/env python3
"""LangChain retrieval over the sample, with Pilotfish answering the searches.

pilotfish dev --plugin sai_as_vector_index=true
python retrieve.py
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from cassandra import InvalidRequest
from cassandra.cluster import Cluster
from langchain_community.vectorstores import Cassandra
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings

SAMPLE = Path(__file__).resolve().parents[1] / "sample"
PATIENCE_SECONDS = 60


class SampleEmbeddings(Embeddings):
    """Looks up the sample's vectors, so that no model is needed. Any `Embeddings` can take its place."""

    def __init__(self, vectors: dict[str, list[float]]) -> None:
        self.vectors = vectors

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.vectors[text] for text in texts]

    def embed_query(self, text: str) -> list[float]:
        # The store learns the dimension by embedding a sentence of its own.
        return self.vectors.get(text) or next(iter(self.vectors.values()))


def read_lines(name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (SAMPLE / name).read_text(encoding="utf-8").splitlines()]


def wait_until_found(store: Cassandra, document: Document) -> None:
    """The index follows the table a moment behind, and a new one refuses searches while it is built."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    state = "the last document is not found"
    while time.monotonic() < deadline:
        try:
            if document.id in [found.id for found in store.similarity_search(document.page_content)]:
                return
        except InvalidRequest as error:
            state = str(error)
        time.sleep(0.2)
    raise SystemExit(f"no answer from the index: {state}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--db", default="127.0.0.1:9042", metavar="HOST:PORT")
    host, port = parser.parse_args().db.rsplit(":", 1)

    rows, queries = read_lines("rows.jsonl"), read_lines("queries.jsonl")
    documents = [
        Document(f"{row['name']}: {row['definition']}", id=str(row["id"]), metadata={"category": row["category"]})
        for row in rows
    ]
    vectors = dict(zip((d.page_content for d in documents), np.load(SAMPLE / "vectors.npy").tolist(), strict=True))
    embeddings = SampleEmbeddings(vectors | {query["text"]: query["vector"] for query in queries})

    with Cluster([host], port=int(port)) as cluster:
        session = cluster.connect()
        session.execute(
            "CREATE KEYSPACE IF NOT EXISTS langchain WITH tablets = {'enabled': true}"
            " AND replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 1}"
        )
        store = Cassandra(embeddings, session, keyspace="langchain", table_name="dictionary")
        store.add_documents(documents, batch_size=128)
        wait_until_found(store, documents[-1])

        retriever = store.as_retriever(search_kwargs={"k": 3})
        for query in queries:
            print(query["text"])
            for document in retriever.invoke(query["text"]):
                print(f"  [{document.metadata['category']}] {document.page_content}")


if __name__ == "__main__":
    main()
