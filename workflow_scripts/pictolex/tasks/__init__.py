"""What each kind of job does: read its inputs, call the stages, write one file."""
