#!/bin/sh
# What the Redis container can do, in its data folder: serve, check, backup or restore.
set -eu
umask 077
port=6379
REDISCLI_AUTH="$(cat /run/secrets/redis_password)"
export REDISCLI_AUTH

fail() {
    echo "error: $1" >&2
    exit 1
}

# `docker compose run` mounts the same volume in a second container.
take_folder() {
    exec 9<.
    flock -n 9 || fail "Redis is running on this data: stop it first"
}

case "${1:-}" in
serve)
    [ -n "$REDISCLI_AUTH" ] || fail "redis_password is empty: run docker/make-secrets.sh"
    take_folder
    # Read from standard input, so that the password is in no list of processes.
    exec sh /etc/tailchain/mend-log.sh . redis-server - <<END
bind 0.0.0.0
port $port
requirepass "$(printf %s "$REDISCLI_AUTH" | sed 's/["\\]/\\&/g')"
appendonly yes
appendfsync always
save ""
rdbcompression no
maxmemory $REDIS_MAXMEMORY
maxmemory-policy noeviction
END
    ;;
check)
    [ "$(redis-cli -p $port ping)" = PONG ]
    ;;
backup)
    # Through a file: on a pipe, redis-cli cannot remove the marker that ends the transfer.
    trap 'rm -f "backup-$$.rdb"' EXIT
    redis-cli -p $port --rdb "backup-$$.rdb" >&2
    cat "backup-$$.rdb"
    ;;
restore)
    take_folder
    trap 'rm -f restoring.rdb' EXIT
    cat >restoring.rdb
    redis-check-rdb restoring.rdb >&2 || fail "that is not a whole backup, so nothing was changed"
    [ ! -d appendonlydir ] || mv appendonlydir "$(mktemp -d replaced-XXXXXX)"
    # With its log on, Redis ignores dump.rdb, but it takes a snapshot by this name as the log's base.
    mv restoring.rdb appendonly.aof
    sync appendonly.aof .
    ;;
*)
    fail "say serve, check, backup or restore"
    ;;
esac
