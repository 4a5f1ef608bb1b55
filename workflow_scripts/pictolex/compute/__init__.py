"""What the kernels share: compilation, vector registers, matrix products and threads."""
