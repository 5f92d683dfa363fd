"""The ablation: a sweep that turns each mechanism of the defaults off, and its table."""
