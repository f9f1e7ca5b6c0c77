"""Results on disk, published scores, significance tests and reports."""
