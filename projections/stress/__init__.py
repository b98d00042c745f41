"""A stress test's documents."""
