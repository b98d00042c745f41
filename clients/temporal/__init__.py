"""A council inside a workflow of the user's own. `council.temporal` exports it."""
