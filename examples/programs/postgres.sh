#!/bin/sh
# Makes a PostgreSQL database whose tables fit in its shared buffers, and runs pgbench's reads.
set -eu
if [ "$(id -u)" = 0 ]; then
    exec setpriv --reuid postgres --regid postgres --clear-groups sh -c "$(cat "$0")"
fi
PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
cd "$(mktemp -d)"
export PGDATA="$PWD/data" PGHOST="$PWD" PGDATABASE=postgres

initdb --no-sync --no-locale --auth trust >/dev/null
pg_ctl start --silent --log log -o "-k $PWD -c listen_addresses= -c fsync=off -B 256MB"
trap 'pg_ctl stop --silent; rm -r "$PWD"' EXIT
pgbench --initialize --init-steps dtGvp --scale 2 --unlogged-tables --quiet
pgbench --select-only --protocol prepared --client 2 --transactions 3000 --random-seed 1 |
    grep 'actually processed'
psql --no-align --tuples-only --command 'SELECT count(*), sum(aid) FROM pgbench_accounts'
