"""Benchmarks and maintenance scripts. Not installed."""
