"""The mathematics of keywords, on plain arrays."""
