"""Reads a model's reply against its contract."""
