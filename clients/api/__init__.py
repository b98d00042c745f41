"""The Python API, which every front end goes through."""
