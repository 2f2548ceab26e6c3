"""`camf`: context-aware matrix factorisation of ratings."""
