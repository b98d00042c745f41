"""Describing what a run lost, and why."""
