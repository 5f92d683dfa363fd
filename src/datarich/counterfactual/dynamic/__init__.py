"""Section 3.6: panel models with fixed effects and lags, fitted one period after another."""
