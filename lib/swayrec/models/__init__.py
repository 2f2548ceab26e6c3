"""The preference models that swayrec ships, each with its settings and its training."""
