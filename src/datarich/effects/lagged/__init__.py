"""Effects of treatment sequences, when outcomes carry over."""
