"""N-gram language models: counting, smoothing and scoring."""
