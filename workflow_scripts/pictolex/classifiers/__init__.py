"""From an image's encoding to a score for each class."""
