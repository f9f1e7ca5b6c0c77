"""The stage graph of each experiment."""
