"""A chat with a model."""
