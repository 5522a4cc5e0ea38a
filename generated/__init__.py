"""Modules written by derive. Each needs only NumPy and SciPy."""
