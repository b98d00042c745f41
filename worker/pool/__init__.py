"""Several worker processes under one command: `council worker --processes N`."""
