"""LangChain's Cassandra store, through cassio, with its SAI index taken for a vector index."""

from langchain_community.vectorstores import Cassandra
from langchain_core.embeddings import Embeddings
from support import KEYSPACE, connect, eventually, refusal, searches_served

VECTORS = {"kettle": [1.0, 0.0], "teapot": [1.0, 0.2], "pan": [1.0, 0.9], "tent": [0.0, 1.0], "steam": [1.0, 0.1]}


class Lookup(Embeddings):
    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [VECTORS[text] for text in texts]

    def embed_query(self, text: str) -> list[float]:
        return VECTORS.get(text, [1.0, 1.0])


session = connect()
store = Cassandra(Lookup(), session, KEYSPACE, "documents")


def nearest(text: str, k: int) -> list[str]:
    return [document.page_content for document in store.similarity_search(text, k=k)]


def add(*texts: str, ttl_seconds: int | None = None) -> None:
    store.add_texts(texts, [{"room": "kitchen"} for _ in texts], ids=list(texts), ttl_seconds=ttl_seconds)


add("kettle", "teapot", "pan", "tent")
eventually(lambda: nearest("kettle", 4), ["kettle", "teapot", "pan", "tent"])

served = searches_served()
assert store.similarity_search("tent", k=1)[0].metadata == {"room": "kitchen"}
eventually(searches_served, served + 1)

message = refusal(lambda: store.similarity_search("kettle", filter={"room": "kitchen"}))
assert "Unsupported" in message and "metadata_s" in message, message

# A key that the index kept too long would cost one of the two rows, so each search proves a removal.
add("steam", ttl_seconds=5)
eventually(lambda: nearest("kettle", 2), ["kettle", "steam"])
eventually(lambda: nearest("kettle", 2), ["kettle", "teapot"])

store.delete(["teapot"])
eventually(lambda: nearest("kettle", 2), ["kettle", "pan"])

store.clear()
add("tent")
eventually(lambda: nearest("kettle", 1), ["tent"])
