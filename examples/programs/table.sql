-- Fills an in-memory table of over 100MB, looks rows up at random, and prints the table's bytes.
CREATE TABLE t(id INTEGER PRIMARY KEY, value INTEGER, body BLOB);
INSERT INTO t SELECT value, value * 7, zeroblob(990) FROM generate_series(0, 109999);
SELECT count(*), sum(t.value)
FROM generate_series(1, 200000) AS n
CROSS JOIN t ON id = n.value * n.value * 48271 % 2147483647 % 110000;
SELECT page_count * page_size FROM pragma_page_count, pragma_page_size;
