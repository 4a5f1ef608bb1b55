"""pLSA and the search for redundant regions, on plain arrays."""
