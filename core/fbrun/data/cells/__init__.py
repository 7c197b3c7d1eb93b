"""Turning cells into numbers and dates."""
