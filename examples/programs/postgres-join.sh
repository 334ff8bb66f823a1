#!/bin/sh
# Has PostgreSQL join two series through a hash table of about 20MB, in a database made for it.
set -eu
if [ "$(id -u)" = 0 ]; then
    exec setpriv --reuid postgres --regid postgres --clear-groups sh -c "$(cat "$0")"
fi
PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
cd "$(mktemp -d)"
trap 'rm -r "$PWD"' EXIT

initdb --no-sync --no-locale --auth trust data >/dev/null
postgres --single -D data -j -c fsync=off -c jit=off -c work_mem=256MB postgres <<END
SELECT count(*), sum(a) FROM generate_series(1, 250000) a
JOIN generate_series(1, 250000) b ON a = b * 48271::bigint % 250000
END
