"""Simulated raw tables. They share no code with the builder, so that it can be tested on them."""
