"""Looking at data before any training."""
