"""Algorithms that run on a generated module. Nothing here imports SymPy."""
