"""Kernels: from arrays to kernel matrices and features."""
