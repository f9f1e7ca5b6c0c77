"""The two reproductions, their published numbers, and their recorded runs."""
