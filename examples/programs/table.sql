-- Fills an in-memory table of about 120MB, and looks rows up at random.
CREATE TABLE t(id INTEGER PRIMARY KEY, body TEXT);
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 299999)
INSERT INTO t SELECT i, printf('%0400d', i) FROM n;
WITH RECURSIVE r(k, x) AS (
    SELECT 0, 1 UNION ALL SELECT k + 1, x * 48271 % 2147483647 FROM r WHERE k < 500000
)
SELECT count(*), sum(substr(body, 395)) FROM r CROSS JOIN t ON id = x % 300000;
SELECT page_count * page_size FROM pragma_page_count, pragma_page_size;
