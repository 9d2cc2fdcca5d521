"""Phrases that several messages share."""

LISTED = 3  # examples


def some(names: list[str]) -> str:
    return ", ".join(names[:LISTED]) + f" and {len(names) - LISTED:,} more" * (len(names) > LISTED)
