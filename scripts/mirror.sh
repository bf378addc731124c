#!/bin/sh
# Usage: mirror.sh DIR
# Fills DIR with the catalogue's charts for the tests. DIR appears only once it is complete,
# and a failure is not fatal, since most tests need no upstream chart.
set -eu

dir=$1
if [ -d "$dir" ]; then
	exit
fi
if go run ./cmd/meshup mirror --catalogue "$dir.partial"; then
	mv "$dir.partial" "$dir"
else
	echo "Could not fill the chart mirror in $dir. Tests that need upstream charts will skip, or fail in CI." >&2
fi
