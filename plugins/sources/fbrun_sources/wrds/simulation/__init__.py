"""Simulated raw tables. They share none of the builder's joins, so that it can be tested on them."""
