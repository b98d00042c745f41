#!/bin/sh
# Started by vault-nightly.timer, with the binary that was last built from main.
set -eu

store=/srv/backups

# Make room first: the volume holds about twenty dumps.
vault-prune "$store" --keep 14
pg_dump --format=custom --file "$store/$(date +%F).dump" app
