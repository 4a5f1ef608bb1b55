"""From an image's words to vectors and sentences."""
