"""The only package that imports pyspark: inputs, the store and the jobs."""
