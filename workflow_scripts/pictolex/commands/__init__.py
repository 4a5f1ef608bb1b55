"""What each command of `pictolex` does. `cli` only parses their arguments."""
