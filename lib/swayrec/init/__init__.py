"""`swayrec init`: from a user's files to settings that fit them, with no Spark."""
