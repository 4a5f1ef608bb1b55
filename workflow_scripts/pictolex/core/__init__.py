"""What every other folder builds on: the contracts, settings, errors and digests."""
