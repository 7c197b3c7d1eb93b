"""The formulas of --derive, --filter and --discard."""
