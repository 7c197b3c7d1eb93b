"""Looking for what would make an answer wrong. Every run and `check` use the same screens."""
