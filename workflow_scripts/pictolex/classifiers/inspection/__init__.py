"""Telling how unusual an image is, from good images alone."""
