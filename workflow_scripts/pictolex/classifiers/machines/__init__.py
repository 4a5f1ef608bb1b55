"""Kernel machines: kernels, solvers and cross-validation."""
