"""How far an assumption can fail before a conclusion does."""
