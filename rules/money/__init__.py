"""Sizes, estimates, the cost ceiling and what was spent."""
