"""Aggregation methods: how each turns the members' scores into the group's list."""
