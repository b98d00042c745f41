"""One database for events, texts, leases and the list of runs."""
