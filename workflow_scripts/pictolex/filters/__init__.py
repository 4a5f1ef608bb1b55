"""Filters that drop redundant regions and noisy words."""
