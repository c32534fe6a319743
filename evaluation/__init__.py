"""Metrics for anything that ranks."""
