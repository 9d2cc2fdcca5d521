"""The public gait data sets: how each names its walks, and how its own files are laid out."""
