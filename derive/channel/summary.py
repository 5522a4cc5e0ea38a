"""What a program costs and how accurate it is, in numbers and in words."""

from __future__ import annotations

from derive.channel.program import Call

EXACT_TOLERANCE = 1e-8
BOX_TOLERANCE = 1e-3
LATTICE_TOLERANCE = 5e-2
MOST_EXACT_FACTORS = 4  # A product of more factors needs a lattice rule.

_WORDS = {
    "Relabel": "undo the outer map, branch by branch",
    "Levels": "sum over the levels of a floor",
    "Level": "solve for the level of a floor",
    "Scales": "cover the level set with one chart for each coordinate",
    "Product": "integrate a product of powers in logarithmic coordinates",
    "Quadratic": "invert the Laplace transform of a quadratic form along a contour",
    "QuadraticBand": "take the probability of a quadratic form's band along a contour",
    "Lattice": "average over a lattice rule",
    "Integrate": "integrate by adaptive quadrature that follows each sample's Gaussian",
    "Scan": "find roots numerically",
    "Solve": "take the Gaussian density at each root of the equation",
    "Weight": "multiply by a weight",
    "Intervals": "add the normal probabilities of intervals",
    "Band": "take the normal probability of a band",
    "Ramp": "take the mean size of the denominator",
    "Boxes": "take the probability of orthants or boxes by Plackett's identity",
}
# Each routine's own cost, and how many times it runs the steps below it.
_COSTS = {
    "Integrate": (1500, 400),
    "Lattice": (100_000, 30_000),
    "Levels": (20, 20),
    "Relabel": (2, 2),
    "Solve": (2, 2),
    "Scan": (500, 1),
    "Periodic": (10, 1),
    "Band": (3, 1),
    "Ramp": (5, 1),
    "Intervals": (25, 1),
}
_CONTOURS = {"Quadratic", "QuadraticBand"}
_INTEGRALS = {"Integrate", "Lattice", "Product", *_CONTOURS}
_APPROXIMATE = {"Levels", "Scan", "Periodic", "Boxes", *_INTEGRALS}


def _names(program: Call) -> set[str]:
    return {step.name for step in program.walk()}


def _has_lattice(step: Call) -> bool:
    """Tell whether a lattice rule is used, other than in the fallback of an exact rule."""
    if step.name in _CONTOURS:
        return False
    if step.name == "Product" and step.arguments:
        return len(step.arguments[1]) > MOST_EXACT_FACTORS
    return step.name == "Lattice" or any(map(_has_lattice, step.children()))


def _leading(step: Call) -> set[str]:
    """Return the kinds of the outermost numerical integrals."""
    if step.name in _INTEGRALS:
        return {step.name}
    return {name for child in step.children() for name in _leading(child)}


def limit(program: Call) -> str:
    """Return what can call for a further pass over a sample: a window, rounding or nothing."""
    names = _names(program)
    if names & (_APPROXIMATE - {"Boxes"}):
        return "window"
    return "rounding" if "Boxes" in names else "none"


def cost(step: Call, independent: bool = False) -> int:
    """Return the rough cost of one sample, in evaluations of the normal distribution function."""
    below = [cost(child, independent) for child in step.children()]
    if step.name == "Boxes" and step.arguments:
        forms = len(step.arguments[0].body[0])
        return int(5 * forms**2 + 2**forms if independent else 20 * 6 ** (min(forms, 6) - 2))
    if step.name == "Product" and step.arguments:
        return {2: 250, 3: 15_000}.get(len(step.arguments[1]), 2_000_000)
    if step.name in _CONTOURS and step.arguments:
        return 1000 * len(step.arguments[0].body[1])
    if step.name in ("Labels", "Require"):
        return max(below)
    own, repeats = _COSTS.get(step.name, (0, 1))
    return max(1, own + repeats * sum(below))


def integrals(step: Call) -> int:
    """Return the greatest number of nested numerical integrals."""
    below = max(map(integrals, step.children()), default=0)
    if step.name == "Lattice" and step.arguments:
        return below + int(step.arguments[0])
    return below + (step.name == "Integrate")


def tolerance(program: Call) -> float:
    """Return the accuracy that the module states."""
    if _has_lattice(program):
        return LATTICE_TOLERANCE
    return BOX_TOLERANCE if "large_box" in _names(program) else EXACT_TOLERANCE


def _on_axes(program: Call) -> bool:
    """Tell whether every linear form is a single coordinate, so that a diagonal V factorises."""
    rows: list[tuple[object, ...]] = []
    for step in program.walk():
        if step.name in ("Frame", "Boxes") and step.arguments:
            body = step.arguments[0].body
            rows += body if step.name == "Frame" else body[0]
    return all(sum(entry != 0 for entry in row) == 1 for row in rows)


def diagonal(program: Call) -> tuple[float, int]:
    """Return the accuracy and the cost that hold where V is diagonal."""
    if _has_lattice(program) or not _on_axes(program):
        return tolerance(program), cost(program)
    return EXACT_TOLERANCE, cost(program, independent=True)


def method(program: Call) -> str:
    """Return a few words on how the kernel is computed."""
    names, depth = _names(program), integrals(program)
    leading = _leading(program)
    if leading and leading <= _CONTOURS:
        return "a contour integral of the Laplace transform"
    if leading == {"Product"} and not _has_lattice(program):
        return "the trapezoid rule in logarithmic coordinates"
    if _has_lattice(program):
        return f"a lattice rule over {depth} coordinates"
    if depth:
        return f"adaptive quadrature over {depth} coordinate{'s' * (depth > 1)}"
    if "Boxes" in names:
        return "Gaussian densities and orthant probabilities"
    return "Gaussian densities at numerical roots" if "Scan" in names else "closed form"


def accuracy(program: Call) -> str:
    """Return the statement of accuracy."""
    text = f"{tolerance(program):.0e}".replace("e-0", "e-")
    if diagonal(program)[0] < tolerance(program):
        text += ", and 1e-8 where V is diagonal"
    if _has_lattice(program) and _leading(program) <= {"Product", *_CONTOURS}:
        text += ", and 1e-8 at the origin"
    if limit(program) != "none":
        text += "; a sample whose error estimate is larger raises an AccuracyWarning"
    return text


def steps(program: Call) -> tuple[str, ...]:
    """Return a line for each kind of piece: its labels and what is done for it."""
    kinds: dict[str, list[str]] = {}
    for piece in program.walk():
        if piece.note:
            words = dict.fromkeys(_WORDS[s.name] for s in piece.walk() if s.name in _WORDS)
            kinds.setdefault("; ".join(words) or "a constant probability", []).append(piece.note)
    lines = []
    for actions, notes in kinds.items():
        distinct = list(dict.fromkeys(notes))
        more = f" and {len(distinct) - 4} more" if len(distinct) > 4 else ""
        lines.append(f"Where {', '.join(distinct[:4])}{more}: {actions}.")
    return tuple(lines)
