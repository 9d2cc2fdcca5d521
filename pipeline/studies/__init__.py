"""Experiments that span extraction, training and evaluation, and their reports."""
