"""Spreads work over several machines: through Ray, or as the shards of a job array."""
