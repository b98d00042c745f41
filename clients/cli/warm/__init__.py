"""A process that has done the imports already, and forks a copy of itself for each command."""
