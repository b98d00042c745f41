"""Starts, hosts and controls a run's workflow."""
