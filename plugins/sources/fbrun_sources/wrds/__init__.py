"""The analyst panel from WRDS: downloading, simulating and joining the raw tables."""
