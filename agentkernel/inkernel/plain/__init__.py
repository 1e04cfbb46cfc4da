"""A format for data that can be read back without running any code that the writer chose."""
