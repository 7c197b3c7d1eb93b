"""What every layer uses: errors, the ledger, limits and settings."""
