CREATE CUSTOM INDEX IF NOT EXISTS i ON k.t((a, "B"), v, f) USING 'vector_index' WITH OPTIONS = {'a': 'b'};
CREATE INDEX ON t ({"tc":"v","pk":["a"],"fc":["f"]}) USING $$vector_index$$
CREATE INDEX ON t (ENTRIES(m)) USING 'stock_sai'
CREATE TABLE t (a int PRIMARY KEY) WITH cdc = {'enabled': true, 'ttl': 60} AND comment = 'it''s'
ALTER KEYSPACE k WITH tablets = {'initial': 8}
SELECT * FROM system.cdc_streams WHERE a IN (1, 2) BYPASS CACHE USING TIMEOUT 1m30s;
SELECT * FROM system_schema.scylla_keyspaces WHERE keyspace_name = ?
SELECT a FROM t ORDER BY ANN(v, [1, -2.5e3]) LIMIT 3 WITH ann_options = {'ef': 9, 'index': 'i'}
SELECT bypass cache, "using" AS timeout FROM t WHERE m['k'] = $$ USING TIMEOUT 1s $$ ORDER BY v ANN OF ? LIMIT 1 -- c
SELECT bypass AS cache FROM k.bypass /* BYPASS CACHE */ WHERE ann_options = {1: 2} AND cache = 'a''b' // c
UPDATE t USING TTL :t AND TIMEOUT 1s AND TIMESTAMP -1 SET a = {'x': (1, 2)} WHERE b = 0x00
BEGIN BATCH USING TIMESTAMP 1 INSERT INTO t (timeout) VALUES ('USING TIMEOUT') USING TTL 1; DELETE FROM t WHERE a = 1 APPLY BATCH
