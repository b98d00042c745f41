"""Counts votes, and the verdict and ledger that follow from them."""
