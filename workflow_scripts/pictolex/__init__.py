"""Classify images by their visual words and how those words are arranged."""
