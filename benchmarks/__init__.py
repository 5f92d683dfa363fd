"""Speed, as ratios to a baseline measured in the same run: `./run python -m benchmarks`."""
