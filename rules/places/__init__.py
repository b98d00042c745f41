"""Finds the file and lines that a finding is about."""
