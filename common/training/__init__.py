"""Keras training: devices, compilation, the optimizer, callbacks and the training loop."""
