"""What every right kernel satisfies, on links that reach each kind of step."""

import numpy as np
import pytest
from kernel_tools import covariance, draw, error, module_of

LINKS = [
    "cos(2*z1)",
    "z1+2*sin(z1)",
    "gelu(z1)",
    "z1+1/z1",
    "clip(z1,-1,1)",
    "floor(z1**2)",
    "z1-floor(z1)",
    "sign(sin(2*z1))",
    "bernoulli(sigmoid(3*z1))",
    "sign(z1)*(2*bernoulli(0.9)-1)",
    "floor(z1)+xi/4",
    "floor(z1)*z2",
    "floor(z1)+floor(z2)",
    "z1**2+2*z1*z2+z2**2",
    "max(abs(z1),abs(z2))",
    "relu(z1*z2-1/4)",
    "exp(-(z1*z2-1)**2)",
    "tanh(z1)+tanh(z2)",
    "sign(z1*z2+xi/2)",
    "sign(z1*z2*(z1+z2-1))",
    "relu(z1)+relu(z2)+relu(z1-z2)",
    "argmax(z1,z2,z3)",
    "z1*z2+z2*z3",
]


def assert_centred(values):
    assert np.all(
        np.abs(values.mean(axis=0)) <= 4.5 * values.std(axis=0) / len(values) ** 0.5 + 1e-9
    )


@pytest.mark.parametrize("text", LINKS)
def test_against_simulation(text):
    module, rng = module_of(text), np.random.default_rng(1)
    V, omega = covariance([0.9, 0.7, 0.8][: module.P]), np.array([0.3, -0.4, 0.5][: module.P])
    z = rng.multivariate_normal(omega, V, 3000)
    y, score = module.link(z, rng), (z - omega) @ np.linalg.inv(V)
    log, g, dg = module.channel(y, omega, V)
    assert_centred(g)
    assert_centred(g[:, :, None] * (g - score)[:, None])
    assert_centred(dg + g[:, :, None] * g[:, None])
    is_atom = np.isin(y, module.ATOMS)
    if is_atom.any():
        assert_centred((y == y[is_atom][0]) - np.exp(log[is_atom][0]))
    assert (not is_atom.all()) == module.HAS_DENSITY
    if module.HAS_DENSITY:  # The mean of 1 / Z over a range of labels is its length.
        low, high = np.quantile(y[~is_atom], [0.55, 0.9])
        assert_centred(((y > low) & (y < high) & ~is_atom) * np.exp(-log) - (high - low))


@pytest.mark.parametrize("text", LINKS)
@pytest.mark.parametrize(
    ("deviations", "spread"), [((1e-4, 1e-4, 1e-4), 1), ((1e-4, 1, 0.5), 1), ((0.2, 0.1, 0.2), 9)]
)
def test_derivatives_are_those_of_log_z(text, deviations, spread):
    module = module_of(text)
    V = covariance(deviations[: module.P])
    y, omega = draw(module, V, 8, spread)
    way, step = np.linalg.cholesky(V).sum(axis=1), 1e-3
    logs, gs, dgs = module.channel(y, omega + step * np.arange(-2, 3)[:, None, None] * way, V)
    stencil = np.array([1, -8, 0, 8, -1]) / (12 * step)
    np.testing.assert_allclose(stencil @ logs, gs[2] @ way, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(stencil @ (gs @ way), dgs[2] @ way @ way, rtol=1e-6, atol=1e-6)


def test_a_rotated_link_has_the_rotated_kernel():
    plain, turned = module_of("sign(z1*z2)"), module_of("sign(z1**2-z2**2)")
    V, rows = covariance([0.9, 1e-3]), np.array([[1.0, 1.0], [1.0, -1.0]])
    y, omega = draw(turned, V, 50, spread=4)
    log, g, dg = plain.channel(y, omega @ rows.T, rows @ V @ rows.T)
    assert error(turned.channel(y, omega, V), (log, g @ rows, rows.T @ dg @ rows), V) < 1e-8


def test_independent_blocks_agree_with_a_faint_coupling():
    module = module_of("z1**2+sign(z1*z2*z3)+sign(z3*z4*z5)")
    V = np.diag([0.5, 0.3, 0.8, 0.6, 0.9])
    V[1, 2] = V[2, 1] = 0.2
    y, omega = draw(module, V, 20)
    assert error(module.channel(y, omega, V), module.channel(y, omega, V + 1e-11), V) < 1e-8


def test_a_lattice_kernel_keeps_its_stated_accuracy():
    """A faint cubic term takes the link off the exact rule for quadratic forms."""
    exact, rough = (module_of(f"z1**2+z2**2+z3**2+z4**2{more}") for more in ("", "+z1*z2*z3/10**9"))
    V = covariance([0.8, 0.5, 0.6, 0.7])
    y, omega = draw(exact, V, 5)
    assert exact.TOLERANCE == 1e-8 < rough.TOLERANCE
    assert error(rough.channel(y, omega, V), exact.channel(y, omega, V), V) < rough.TOLERANCE


def test_refinement_that_stops_short_warns(monkeypatch):
    module = module_of("bernoulli(sigmoid(3*z1))")
    monkeypatch.setattr(module, "MOST_ROUNDS", 0)
    with pytest.warns(module.AccuracyWarning, match="1 of 1 samples"):
        module.channel(1, [0.3], [[400.0]])
