#!/bin/sh
set -eu
# Numba reads only a cache that it can write to. On a CPU unlike the builder's, it adds to this copy.
mkdir -p "$NUMBA_CACHE_DIR"
cp -R "$(dirname "$0")/kernels/." "$NUMBA_CACHE_DIR"
chmod -R u+w "$NUMBA_CACHE_DIR"
exec tailchain "$@"
