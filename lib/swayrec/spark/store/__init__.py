"""The Delta tables that hold models and results."""
