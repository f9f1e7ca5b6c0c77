"""BRUMS at HASOC 2019: six fastText networks and BERT, for English, German and Hindi."""
