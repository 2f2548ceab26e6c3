"""What a model is made of: contexts, items, users' profiles and the manifest."""
