"""Visual vocabularies: k-means, trees, mixtures and projections."""
