-- Run this a second or two after setup.cql, when Pilotfish has built the index.

-- Cooking outdoors: the camp stove, then the kettle.
SELECT name, similarity_cosine(embedding, [1.0, 1.0, 0.0]) AS score FROM quickstart.items
  ORDER BY embedding ANN OF [1.0, 1.0, 0.0] LIMIT 2;

-- The outdoors, for less than 50: the trail guide.
SELECT name, price FROM quickstart.items WHERE price < 50
  ORDER BY embedding ANN OF [0.0, 1.0, 0.0] LIMIT 1 ALLOW FILTERING;
