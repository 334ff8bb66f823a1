#!/bin/sh
# Has PostgreSQL join two series through a hash table of about 40MB, in a database made for it.
set -eu
if [ "$(id -u)" = 0 ]; then
    exec setpriv --reuid postgres --regid postgres --clear-groups sh -c "$(cat "$0")"
fi
PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
cd "$(mktemp -d)"
export PGDATA="$PWD/data" PGHOST="$PWD" PGDATABASE=postgres

initdb --no-sync --no-locale --auth trust >/dev/null
pg_ctl start --silent --log log -o "-k $PWD -c listen_addresses= -c fsync=off -c jit=off"
trap 'pg_ctl stop --silent; rm -r "$PWD"' EXIT
psql --no-align --tuples-only --quiet --command "SET work_mem = '256MB'" --command '
    SELECT count(*), sum(a) FROM generate_series(1, 500000) a
    JOIN generate_series(1, 500000) b ON a = b * 48271::bigint % 500000'
