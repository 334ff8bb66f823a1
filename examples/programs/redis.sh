#!/bin/sh
# Starts Redis, loads it, and reads at random while it saves in the background.
# Arguments, all optional: the number of keys, the bytes in each, and the number of reads.
set -eu
keys=${1:-120000}
cd "$(mktemp -d)"
ask() { redis-cli -s socket "$@"; }

redis-server --port 0 --unixsocket socket --save '' --rdbcompression no \
    --enable-debug-command local --daemonize yes >/dev/null
until ask ping >/dev/null 2>&1; do sleep 0.1; done
ask debug populate "$keys" key "${2:-500}"
ask bgsave
ask eval 'local x, sum = 1, 0
    for i = 1, tonumber(ARGV[2]) do
        x = x * 48271 % 2147483647
        sum = sum + #redis.call("get", "key:" .. x % ARGV[1])
    end
    return sum' 0 "$keys" "${3:-80000}"
until ask info persistence | grep -q rdb_bgsave_in_progress:0; do sleep 0.1; done
ask info persistence | grep rdb_last_bgsave_status
ask dbsize
ask shutdown nosave
rm -r "$PWD"
