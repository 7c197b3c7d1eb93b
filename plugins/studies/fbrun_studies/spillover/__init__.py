"""Chapter 2 of "Machines, Analysts, and Financial Markets"."""
