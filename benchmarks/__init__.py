"""Throughput benchmarks against the fastest peer implementations. `make bench` runs them all."""
