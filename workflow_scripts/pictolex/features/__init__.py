"""Regions of an image and their descriptors."""
