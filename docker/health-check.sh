#!/bin/sh
# The server records its address and key, so this follows whatever a flag or a file has changed.
set -eu
url=$(jq --raw-output .url "$TAGENT_HOME/sidecar.json")
# Through stdin, since every account can read a command line.
sed 's/^/Authorization: Bearer /' "$TAGENT_HOME/token" |
  curl --fail --silent --show-error --noproxy '*' --max-time 5 --header @- --json '{}' "$url/v1/server/status"
