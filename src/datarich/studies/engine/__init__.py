"""From a config to cells, keys and batches of trials."""
