"""Opening each format of file as a Table."""
