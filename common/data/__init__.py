"""Tables, data sets and splits."""
