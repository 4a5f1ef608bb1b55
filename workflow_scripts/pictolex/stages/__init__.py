"""Each stage's settings and wiring. Kernels are imported only when a stage runs."""
