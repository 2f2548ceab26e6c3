"""Spark expressions that read one cell. Each gives null for a cell that it cannot read."""
