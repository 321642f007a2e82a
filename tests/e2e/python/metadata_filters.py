"""LangChain and LlamaIndex in the default dialect. As on SAI, each search is right the first time."""

from langchain_community.vectorstores import Cassandra
from langchain_core.embeddings import Embeddings
from llama_index.core.schema import NodeRelationship, RelatedNodeInfo, TextNode
from llama_index.core.vector_stores import ExactMatchFilter, MetadataFilters, VectorStoreQuery
from llama_index.vector_stores.cassandra import CassandraVectorStore
from support import KEYSPACE, connect, eventually, searches_served

# A text is a number, and the lower it is, the nearer it lies to the query.
TEXTS = [str(n) for n in range(40)]


def vector(text: str) -> list[float]:
    return [40.0, float(text)]


def metadata(text: str) -> dict[str, str]:
    return {"parity": "odd" if int(text) % 2 else "even", "shelf": "far" if int(text) > 35 else "near"}


def indexes_built() -> bool:
    """The index of the metadata is Cassandra's own, which builds in the background."""
    states = "SELECT is_queryable FROM system_views.sai_column_indexes WHERE keyspace_name = %s"
    return all(row.is_queryable for row in session.execute(states, [KEYSPACE]))


class Numbers(Embeddings):
    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [vector(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        return vector("0")


def with_langchain() -> None:
    store = Cassandra(Numbers(), session, KEYSPACE, "documents")
    eventually(indexes_built, True)

    def nearest(**wanted: str) -> list[str]:
        return [document.page_content for document in store.similarity_search("0", k=2, filter=wanted)]

    store.add_texts(TEXTS, [metadata(text) for text in TEXTS], ids=TEXTS)
    assert nearest(parity="odd") == ["1", "3"]
    assert nearest(parity="even", shelf="far") == ["36", "38"]
    assert nearest(parity="neither") == []
    store.replace_metadata({"0": {"parity": "odd"}})
    store.delete(["1"])
    assert nearest(parity="odd") == ["0", "3"]
    store.clear()
    store.add_texts(["9"], [metadata("9")])
    assert nearest(parity="odd") == ["9"]


def with_llamaindex() -> None:
    store = CassandraVectorStore("nodes", 2, session=session, keyspace=KEYSPACE)
    eventually(indexes_built, True)

    def nearest(**wanted: str) -> list[str] | None:
        filters = MetadataFilters(filters=[ExactMatchFilter(key=key, value=value) for key, value in wanted.items()])
        return store.query(VectorStoreQuery(query_embedding=vector("0"), similarity_top_k=2, filters=filters)).ids

    def node(text: str) -> TextNode:
        source = {NodeRelationship.SOURCE: RelatedNodeInfo(node_id=f"book {int(text) // 4}")}
        return TextNode(id_=text, text=text, embedding=vector(text), metadata=metadata(text), relationships=source)

    store.add([node(text) for text in TEXTS])
    assert nearest(parity="odd") == ["1", "3"]
    assert nearest(parity="even", shelf="far") == ["36", "38"]
    store.delete("book 0")
    assert nearest(parity="odd") == ["5", "7"]


session = connect()
for framework in (with_langchain, with_llamaindex):
    served = searches_served()
    framework()
    assert searches_served() > served, framework.__name__
