#!/usr/bin/env bash
# bundle.sh BIN_DIRECTORY DESTINATION
#
# Copies the programs, and the libraries that they take from the build
# environment, into a folder that runs wherever it is put. Run it with ./dev run.
set -euo pipefail

binaries=$1
destination=$2
environment=$(dirname "$(dirname "$CXX")")

mkdir -p "$destination/bin" "$destination/lib"
ln --symbolic --force partitad "$destination/bin/tensorflow_model_server"
for program in partitad partita; do
  install -m 755 "$binaries/$program" "$destination/bin/"
  ldd "$binaries/$program" | awk '$2 == "=>" { print $3 }' | while read -r library; do
    if [[ $library == "$environment"/* ]]; then
      cp --dereference "$library" "$destination/lib/"
    fi
  done
done
