"""A decision's documents, and its precedents."""
