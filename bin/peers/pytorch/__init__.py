"""PyTorch's nearest equivalents of the rows of kmat-bench."""
