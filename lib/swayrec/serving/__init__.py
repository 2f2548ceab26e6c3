"""From parsed requests to lists and explanations. The driver and the executors run the same code."""
