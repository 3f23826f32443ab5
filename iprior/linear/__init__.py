"""The numerics of least squares, penalised and conjugate Bayesian linear models."""
