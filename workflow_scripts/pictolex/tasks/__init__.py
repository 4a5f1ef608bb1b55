"""What the labels mean, and so how to split, decide and measure."""
