"""Effects that multiply the outcome: the log link."""
