"""Checks the set-up. Each check that is not well says how to mend it."""
