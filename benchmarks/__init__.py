"""Measurements of accuracy and speed. docs/benchmarks.md gives the commands and the figures."""
