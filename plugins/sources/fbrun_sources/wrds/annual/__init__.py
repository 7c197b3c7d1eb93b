"""The annual Compustat-CRSP panel of "Machines, Analysts, and Financial Markets"."""
