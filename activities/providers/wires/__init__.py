"""The wire formats: each a pure request builder and a pure stream decoder."""
