"""Variety within a list, between a group's lists, and in whom they serve."""
