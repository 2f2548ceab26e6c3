"""The recommend job."""
