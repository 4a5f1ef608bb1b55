"""From descriptors to visual words."""
