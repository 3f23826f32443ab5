"""Estimation: the parameter map, the search, EM, sampling and error structures."""
