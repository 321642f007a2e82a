"""The Python driver: plain and prepared searches, filters, changes and errors."""

from cassandra.concurrent import execute_concurrent_with_args
from support import connect, eventually, refusal, searches_served

session = connect()
session.execute("CREATE TABLE items (shop text, id int, price int, v vector<float, 2>, PRIMARY KEY (shop, id))")
session.execute(
    "CREATE CUSTOM INDEX ON items (v, price) USING 'vector_index' WITH OPTIONS = {'similarity_function': 'euclidean'}"
)
insert = session.prepare("INSERT INTO items (shop, id, price, v) VALUES (?, ?, ?, ?)")
execute_concurrent_with_args(session, insert, [(f"shop {n % 2}", n, 10 * n, [n, 0.0]) for n in range(100)])

plain = "SELECT id FROM items ORDER BY v ANN OF %s LIMIT %s"
prepared = session.prepare("SELECT id FROM items ORDER BY v ANN OF ? LIMIT ?")
filtered = session.prepare(
    "SELECT id FROM items WHERE shop = :shop AND price >= :least ORDER BY v ANN OF :near LIMIT 3 ALLOW FILTERING"
)


def ids(statement: object, values: object) -> list[int]:
    return [row.id for row in session.execute(statement, values)]


eventually(lambda: ids(prepared, ([-1.0, 0.0], 100)), list(range(100)))
served = searches_served()
assert ids(plain, ([41.8, 0.0], 3)) == [42, 41, 43]
assert ids(filtered, {"shop": "shop 1", "least": 500, "near": [0.0, 0.0]}) == [51, 53, 55]
eventually(searches_served, served + 2)

session.execute("DELETE FROM items WHERE shop = 'shop 0' AND id = 42")
session.execute("UPDATE items SET v = %s WHERE shop = 'shop 1' AND id = 7", ([41.7, 0.0],))
eventually(lambda: ids(prepared, ([41.8, 0.0], 3)), [7, 41, 43])

message = refusal(lambda: ids("SELECT id FROM items WHERE price = 1 ORDER BY v ANN OF [0, 0] LIMIT 1", None))
assert "ALLOW FILTERING" in message, message
