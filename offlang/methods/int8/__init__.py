"""Transformers quantized to int8, for inference with LiteRT and without TensorFlow."""
