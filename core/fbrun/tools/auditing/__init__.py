"""Checking, on real data, that nothing from the future reaches a forecast."""
