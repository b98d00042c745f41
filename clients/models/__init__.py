"""Finds, names and chooses models, and stores their keys."""
