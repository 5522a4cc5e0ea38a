"""A small AMP simulator that needs only NumPy, SciPy and one generated module.

    python examples/simulator.py [path/to/module.py]

The module may be copied anywhere. By default it is the one for sign(z1*z2).
"""

from __future__ import annotations

import runpy
import sys
from pathlib import Path
from typing import Any

import numpy as np

DEFAULT_MODULE = Path(__file__).parents[1] / "generated" / "sign_z1_z2.py"


def simulate(module: dict[str, Any], alpha: float, d: int = 500, steps: int = 80) -> np.ndarray:
    """Return the cosines of the angles between the true and the estimated subspace."""
    rng, p = np.random.default_rng(0), module["P"]
    truth = rng.standard_normal((d, p))
    X = rng.standard_normal((round(alpha * d), d)) / np.sqrt(d)
    y = module["link"](X @ truth, rng)

    W, V = rng.standard_normal((d, p)), np.eye(p)
    g, A, memory = np.zeros((len(y), p)), np.zeros((p, p)), np.zeros((d, p))
    for _ in range(steps):
        omega = X @ W - g @ V
        _, score, jacobian = module["channel"](y, omega, V)
        # Damping the three together keeps the Onsager terms in step.
        g = 0.7 * score + 0.3 * g
        A = -0.7 * alpha * jacobian.mean(axis=0) + 0.3 * A
        memory = 0.7 * W + 0.3 * memory
        values, vectors = np.linalg.eigh(np.eye(p) + A)
        V = (vectors / values.clip(0.1, 1e8)) @ vectors.T
        W = (X.T @ g + memory @ A) @ V
    return np.linalg.svd(np.linalg.qr(truth)[0].T @ np.linalg.qr(W)[0], compute_uv=False)


def main() -> None:
    """Run AMP below and above the module's threshold."""
    module = runpy.run_path(sys.argv[1] if len(sys.argv) > 1 else str(DEFAULT_MODULE))
    print(f"y = {module['LINK']}, alpha_c = {module['ALPHA_C']:.4f}")
    for alpha in (1.0, 4.0):
        print(f"alpha = {alpha}: cosines {simulate(module, alpha).round(2)}")


if __name__ == "__main__":
    main()
