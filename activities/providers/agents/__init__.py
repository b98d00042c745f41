"""Seats the agent CLIs that the user has installed. A whole session is one call."""
