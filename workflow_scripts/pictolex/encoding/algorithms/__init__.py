"""Pouches, pyramids, Fisher vectors and reading axes, on plain arrays."""
