"""A model as a folder that stands alone, and needs neither Spark nor Java."""
