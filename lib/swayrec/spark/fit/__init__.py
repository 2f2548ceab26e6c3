"""The fit and update jobs."""
