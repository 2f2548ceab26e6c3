"""NumPy, Arrow and numba plumbing. Nothing here knows about recommending."""
