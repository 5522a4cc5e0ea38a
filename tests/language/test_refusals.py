import pytest

from derive import BeyondLimit, InvalidInput, parse

INVALID = {
    "": "empty",
    "z0": "Write z1",
    "z[0]": "Write z1",
    "0,5*z1": "Write 0.5",
    "sign(z1-0,5)": "Write 0.5",
    "z1/2z2": "z1/(2*z2) or z1/2*z2",
    r"\tanh z_1 z_2": "ambiguous",
    "z1 2": "operator is missing",
    "sing(z1*z2)": "Did you mean 'sign'",
    "z1+": "ends after",
    "(z1": "never closed",
    "z1)": "closes nothing",
    "clip(z1,1)": "takes 3 arguments",
    "prod(z)": "--param p=",
    "z+z2": "2 components",
    "beta*z1": "--param beta=",
    "x**2": "z1, z2",
    "__import__('os').system('true')": "unexpected character",
    "3": "no index",
    "xi+bernoulli(1/2)": "no index",
    "z1-z1": "constant",
    "sin(z1)**2+cos(z1)**2": "constant",
    "sign(z1**2)+xi": "constant",
    "sqrt(z1)": "square root",
    "sqrt(z1)**2": "square root",
    "sqrt(z1+1000)": "square root",
    "log(z1*z2)": "logarithm",
    "log((z1-3)**2-1e-8)": "logarithm",
    "z1**0.5": "fractional power",
    "1/relu(z1)": "division by zero",
    "z1/(2-2)": "division by zero",
    "bernoulli(z1)": "[0, 1]",
    "bernoulli(1/2+z1/100)": "[0, 1]",
    "z1*bernoulli(1.5)": "[0, 1]",
    "He(1.5,z1)": "whole number",
}
BEYOND = [
    "9**9**9**9",
    "1e999999999",
    "He(100000, z1)",
    "z99999999",
    "z65",
    "z1**65",
    "exp(exp(exp(100)))*z1",
    "exp(z1+10**90*log(2))",
    "He(64,He(64,He(64,z1)))",
    "gelu(" * 40 + "z1" + ")" * 40,
    "(" * 51 + "z1" + ")" * 51,
    "-" * 1000 + "z1",
    "z1+" * 700 + "z1",
]


@pytest.mark.parametrize(("text", "cause"), INVALID.items())
def test_invalid_link_names_its_cause(text, cause):
    with pytest.raises(InvalidInput) as error:
        parse(text)
    assert cause in str(error.value)


@pytest.mark.parametrize("text", BEYOND, ids=lambda text: text[:24])
def test_beyond_a_limit(text):
    with pytest.raises(BeyondLimit, match="limit"):
        parse(text)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"bta": 1}, "Did you mean 'beta'"),
        ({"beta": "z2"}, "not a number"),
        ({"beta": "0,5"}, "Write 0.5"),
        ({"beta": 1, "p": 1}, "uses z2, but p = 1"),
        ({"beta": 1, "p": 2.5}, "whole number"),
        ({"beta": 1, "pi": 3}, "part of the link language"),
    ],
)
def test_bad_parameter_names_its_cause(params, cause):
    with pytest.raises(InvalidInput) as error:
        parse("beta*z2", params)
    assert cause in str(error.value)


def test_error_points_into_the_pasted_text():
    with pytest.raises(InvalidInput) as error:
        parse(r"$z₁ \cdot sing(z_2)$")
    shown, marks = str(error.value).splitlines()[1:3]
    assert "".join(c for c, mark in zip(shown, marks, strict=False) if mark == "^") == "sing"


@pytest.mark.parametrize(
    "text",
    [
        "log(softplus(z1))",
        "log(1-tanh(z1)**2)",
        "sqrt(z1**2-2*z1*z2+z2**2)",
        "log(abs(z1-1))",
        "where(z1>0,log(z1),0)",
        "abs(z1-3)<1e-9",
        "(z1>3)*(z1<3.000001)",
        "step(z1-1e6)",
        "1+z1/10**30",
        "bernoulli(1/2+tanh(z1)/10**9)",
        "tanh(" * 50 + "z1" + ")" * 50,
    ],
    ids=lambda text: text[:32],
)
def test_delicate_link_is_accepted(text):
    assert parse(text).text == text
