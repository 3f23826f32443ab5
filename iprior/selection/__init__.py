"""Comparing, testing, searching and cross-validating models."""
