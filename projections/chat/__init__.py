"""The documents of a chat."""
