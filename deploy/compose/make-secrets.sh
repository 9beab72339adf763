#!/bin/sh
# Makes the stack's secrets at its first start. They live in a volume, and `down -v` ends them.
set -eu
cd /run/secrets/portcullis
# Written last, so an interrupted run starts over.
[ ! -s store ] || exit 0
for name in secret admin-token redis-password; do
  od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$name"
done
printf 'redis://portcullis:%s@redis:6379' "$(cat redis-password)" >store
