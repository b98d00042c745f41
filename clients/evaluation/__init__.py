"""Measuring a bench on briefs with known defects."""
