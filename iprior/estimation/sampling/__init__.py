"""Full Bayesian inference: Metropolis-Hastings on the parameters, with w integrated out."""
