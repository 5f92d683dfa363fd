"""What Chapters 3 and 4 share: fixed effects, factor models and the bias of lags."""
