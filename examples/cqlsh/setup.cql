-- A table, a vector index and a few rows. The three components stand for an embedding:
-- how much a thing has to do with cooking, with the outdoors and with reading.

CREATE KEYSPACE IF NOT EXISTS quickstart
  WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 1}
  AND tablets = {'enabled': true};

CREATE TABLE IF NOT EXISTS quickstart.items (
  id int PRIMARY KEY,
  name text,
  price int,
  embedding vector<float, 3>
);

-- Columns after the vector can be filtered on.
CREATE CUSTOM INDEX IF NOT EXISTS items_by_embedding ON quickstart.items (embedding, price)
  USING 'vector_index' WITH OPTIONS = {'similarity_function': 'cosine'};

INSERT INTO quickstart.items (id, name, price, embedding) VALUES (1, 'kettle', 30, [0.9, 0.1, 0.0]);
INSERT INTO quickstart.items (id, name, price, embedding) VALUES (2, 'camp stove', 80, [0.7, 0.7, 0.0]);
INSERT INTO quickstart.items (id, name, price, embedding) VALUES (3, 'tent', 200, [0.0, 1.0, 0.0]);
INSERT INTO quickstart.items (id, name, price, embedding) VALUES (4, 'cookbook', 25, [0.6, 0.0, 0.8]);
INSERT INTO quickstart.items (id, name, price, embedding) VALUES (5, 'trail guide', 15, [0.0, 0.6, 0.8]);
