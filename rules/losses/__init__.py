"""Describes what a run lost, and why."""
