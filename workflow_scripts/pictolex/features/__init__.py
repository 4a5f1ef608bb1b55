"""Extractors: from an image to regions and their descriptors."""
