#!/bin/sh
# Makes each missing secret in docker/secrets/. It never changes one that exists.
set -eu
folder="$(dirname "$0")/secrets"

# Compose mounts each file with its owner and mode unchanged, and each container has its own user.
# So anyone may read the files, and it is the folder that keeps the host's other users out.
mkdir -p "$folder/mqtt"
chmod 700 "$folder"
chmod -R a+rX "$folder/mqtt" # your own certificates for the broker, if any
for name in operator_token send_token read_token redis_password grafana_password; do
    if [ ! -s "$folder/$name" ]; then
        od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$folder/$name"
        echo "Made $folder/$name"
    fi
    chmod 644 "$folder/$name"
done
