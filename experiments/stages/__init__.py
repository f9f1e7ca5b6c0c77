"""Stage functions. Each maps settings and input directories to an output directory."""
