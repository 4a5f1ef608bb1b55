"""Language models and kernel machines."""
