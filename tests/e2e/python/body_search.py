"""LangChain's `body_search`, as it is written for DataStax's analyzers. No search waits for a write or a build."""

from cassio.table.cql import STANDARD_ANALYZER
from langchain_community.vectorstores import Cassandra
from langchain_core.embeddings import Embeddings
from support import KEYSPACE, connect

TEXTS = ["The red kettle", "Running shoes", "Red hiking shoes", "A tent for hiking"]
STEMMING = ("index_analyzer", {"tokenizer": {"name": "standard"}, "filters": [{"name": "porterstem"}]})


class ByPosition(Embeddings):
    """An earlier text is nearer to every query."""

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [[1.0, float(TEXTS.index(text))] for text in texts]

    def embed_query(self, text: str) -> list[float]:
        return [1.0, 0.0]


def filled(table: str, analyzer: tuple[str, object]) -> Cassandra:
    store = Cassandra(ByPosition(), session, KEYSPACE, table, body_index_options=[analyzer])
    store.add_texts(TEXTS, [{"side": str(number % 2)} for number in range(len(TEXTS))], ids=TEXTS)
    return store


def found(store: Cassandra, words: str | list[str], **metadata: str) -> list[int]:
    documents = store.similarity_search("", k=4, filter=metadata or None, body_search=words)
    return [TEXTS.index(document.page_content) for document in documents]


session = connect()
plain = filled("plain", STANDARD_ANALYZER)
assert found(plain, "RED") == [0, 2]
assert found(plain, "the") == [0]
assert found(plain, "shoes red") == found(plain, ["hiking", "shoes"]) == [2]
assert found(plain, "hiking", side="1") == [3]
assert found(plain, "hike") == []

stemmed = filled("stemmed", STEMMING)
assert found(stemmed, "hike") == [2, 3]
stemmed.delete([TEXTS[2]])
assert found(stemmed, "hike") == [3]

# A store creates its indexes at every start.
assert found(filled("stemmed", STEMMING), "run") == [1]
