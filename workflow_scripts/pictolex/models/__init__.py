"""Methods, their fitting, and fitted models."""
