"""k-means, trees, mixtures and principal components, on plain arrays."""
