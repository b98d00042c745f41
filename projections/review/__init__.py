"""A review's documents, and what is learnt from them."""
