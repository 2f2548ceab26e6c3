"""`blend`, the default model: a learned mixture of estimates of what a user picks."""
