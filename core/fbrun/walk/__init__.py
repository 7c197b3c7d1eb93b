"""The walk-forward engine."""
