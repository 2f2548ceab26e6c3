"""Metrics, statistics and the report, for choices that the model has not seen."""
