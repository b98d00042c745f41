"""Receipts, and when a failed call is tried again."""
