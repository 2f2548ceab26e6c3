"""Each format that an input may be stored in, read as a RawTable."""
