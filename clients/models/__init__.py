"""Finding, naming and choosing models, and storing their keys."""
