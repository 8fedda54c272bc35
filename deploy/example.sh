#!/bin/sh
# Sets up a daemon with the functions and the variable that the load tests in deploy/ghz use.
# Usage: example.sh EXAMPLES_FOLDER
set -e
partita register "$1/counter.pbtxt" --replace
partita register "$1/load.pbtxt" --replace
partita variables create visits 0 --dtype int64 --if-absent
