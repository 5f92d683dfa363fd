"""Chapter 4: doubly robust treatment effects in latent factor models."""
