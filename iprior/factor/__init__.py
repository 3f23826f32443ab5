"""The one-factor model, on arrays."""
