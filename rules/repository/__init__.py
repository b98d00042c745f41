"""Reads a snapshot for models: tools, leads and citations."""
