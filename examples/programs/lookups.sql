-- Fills an in-memory table of 40MB, and looks rows up at random.
CREATE TABLE t(id INTEGER PRIMARY KEY, value INTEGER, body BLOB);
INSERT INTO t SELECT value, value * 7, zeroblob(990) FROM generate_series(0, 39999);
SELECT count(*), sum(t.value) FROM generate_series(1, 80000) AS n CROSS JOIN t ON id = n.value * n.value * 48271 % 2147483647 % 40000;
