"""Hashing, splitting and showing text."""
