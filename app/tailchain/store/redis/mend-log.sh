#!/bin/sh
# mend-log.sh FOLDER REDIS-SERVER [ARGUMENT...]: mends a torn end of the log, then runs Redis.
#
# A power cut can leave zeros or half a command at the end. That write was never synced, so it was
# never acknowledged. Damage with commands after it is another matter, and Redis still refuses it.
set -u
folder=$1
shift
check="$(dirname "$(command -v "$1")")/redis-check-aof"

say() {
    printf '{"level": "%s", "event": "%s"}\n' "$1" "$2" >&2
}

sound_bytes() {
    sed -n 's/.*ok_up_to=\([0-9]*\).*/\1/p'
}

mend() (
    export LC_ALL=C
    cd "$folder/appendonlydir" 2>/dev/null && [ -f appendonly.aof.manifest ] || return
    log=$(awk '$6 == "i" { name = $2 } END { print name }' appendonly.aof.manifest)
    report=$("$check" "$log" 2>&1) && return
    damage=$(echo "$report" | sound_bytes)
    [ -n "$damage" ] || return
    # The report stops before an unfinished transaction, and the damage is somewhere inside it.
    if [ "$(tail -c "+$((damage + 1))" "$log" | head -c 15 | tr -d '\000\r\n')" = '*1$5MULTI' ]; then
        tail -c "+$((damage + 16))" "$log" >../unfinished.aof
        inside=$("$check" ../unfinished.aof 2>&1 | sound_bytes)
        rm ../unfinished.aof
        damage=$((damage + 15 + ${inside:-0}))
    fi
    if tail -c "+$((damage + 2))" "$log" | tr -d '\000' | grep -aqE "^\*[0-9]+$(printf '\r')\$"; then
        say error "Redis's log $log is damaged at byte $damage, before its end: restore a backup"
        return
    fi
    copy="torn-$(date +%Y%m%dT%H%M%S)-$log"
    if cp "$log" "../$copy" && sync "../$copy"; then
        echo y | "$check" --fix "$log" >/dev/null &&
            say warning "cut a torn end off Redis's log, and kept the whole as $copy"
    else
        rm -f "../$copy"
    fi
)

mend </dev/null
exec "$@"
