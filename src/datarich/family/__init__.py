"""Chapter 2: one exponential family from independent samples."""
