"""Deterministic rules for E[f(y, omega)], with omega ~ N(0, M) and y drawn given omega."""
