"""Output channels, thresholds and AMP for Gaussian multi-index models."""
