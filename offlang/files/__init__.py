"""File input and output: format detection, column inference, and writing predictions."""
