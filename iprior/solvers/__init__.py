"""Solvers: from terms and their coefficients to the likelihood's parts and the posterior."""
