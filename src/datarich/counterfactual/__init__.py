"""Chapter 3: unit-level parameters under hidden confounding."""
