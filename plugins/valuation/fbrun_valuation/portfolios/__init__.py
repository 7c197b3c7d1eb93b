"""Sorting stocks into portfolios, and testing what those earn."""
