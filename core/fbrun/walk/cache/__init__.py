"""Keeping forecasts between runs."""
