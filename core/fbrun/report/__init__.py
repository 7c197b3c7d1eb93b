"""Results laid out for people: terminal, HTML and LaTeX."""
