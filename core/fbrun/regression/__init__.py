"""Panel regressions and their inference."""
