"""Chapter 1 of "Machines, Analysts, and Financial Markets"."""
