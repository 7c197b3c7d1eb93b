"""From names and options to configured plugins."""
