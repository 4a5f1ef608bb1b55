"""Detectors and descriptors, on plain arrays."""
