"""The public `Model`, its serialization format, label handling and input limits."""
