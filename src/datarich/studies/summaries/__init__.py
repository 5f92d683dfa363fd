"""From per-trial rows to the table and the claims of each figure."""
