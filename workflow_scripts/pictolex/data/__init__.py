"""Data sets: finding, decoding, copies and splits."""
