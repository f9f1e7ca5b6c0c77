"""The GPU cases: offlang on JAX against PyTorch, on XLM-R base with random weights."""
