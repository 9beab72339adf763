#!/bin/sh
# Runs Redis with one user, "portcullis", who may do what portcullis.acl lists.
# Usage: start.sh PASSWORD_FILE [REDIS_OPTION...]
set -eu
here=$(dirname "$0")
password=$(cat "$1")
shift
# Arguments show in the process list, so Redis gets the password's hash.
hash=$(printf %s "${password:?the password file is empty}" | sha256sum | cut -d ' ' -f 1)
set -f
# shellcheck disable=SC2046 # Each rule is an argument.
exec redis-server "$here/redis.conf" --user portcullis on "#$hash" $(cat "$here/portcullis.acl") "$@"
