"""The report page and the picture that explains one prediction."""
