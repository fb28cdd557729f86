"""Products that are wide and deep enough to be sliced or paired, against exact arithmetic."""

import numpy as np
import pytest
from onnx import helper

import linnet
from instruction_sets import FLOAT_INSTRUCTION_SETS
from onnx_cases import model_of

ROWS, DEPTH, COLUMNS = 61, 384, 200


@pytest.fixture(params=FLOAT_INSTRUCTION_SETS)
def multiply(request, monkeypatch):
    """x @ weights, which no thread count may change by a bit."""
    monkeypatch.setenv("LINNET_ISA", request.param)

    def run(x, weights):
        node = helper.make_node("MatMul", ["x", "w"], ["y"])
        model = model_of([node], {"x": x}, ["y"], {"w": weights}).SerializeToString()
        single, shared = (linnet.Session(model, threads=n).run([x])[0] for n in (1, 3))
        np.testing.assert_array_equal(single, shared)
        return single

    return run


def spread(random, shape, decades):
    return 10.0 ** random.uniform(-decades, decades, shape)


def with_outliers(random, x, w):
    x[::3, 5] = 1e7
    w[5, ::7] = 0
    return x, w


def with_features_in_other_units(random, x, w):
    x[:, :40] *= 1e6
    w[:40] *= 1e-6
    return x, w


def with_large_features_that_a_column_ignores(random, x, w):
    x[:, :16] *= 1e6
    w[:16, 3] = 0
    w[:16, 70] *= 1e-6
    return x, w


def with_dead_parts(random, x, w):
    x[7:9] = 0
    w[:, 3], w[:, 70] = 0, w[:, 70] * 1e-33
    return x, w


def filter_bank(random, x, w):
    distance = np.abs(np.arange(len(w))[:, None] - 1.9 * np.arange(w.shape[1]))
    return np.abs(x) * spread(random, len(w), 5), np.maximum(3 - distance, 0)


OPERANDS = {
    "normal": lambda random, x, w: (x, w),
    "positive": lambda random, x, w: (np.abs(x) + 3, np.abs(w)),
    "large mean": lambda random, x, w: (x + 1000, w),
    "rows and columns of any size": lambda random, x, w: (
        x * spread(random, (len(x), 1), 15),
        w * spread(random, w.shape[1], 7),
    ),
    "huge weights": lambda random, x, w: (x * 1e-10, w * 1e32),
    "weights that were integers": lambda random, x, w: (x, np.round(w * 4) / 4),
    "outliers": with_outliers,
    "features in other units": with_features_in_other_units,
    "large features that a column ignores": with_large_features_that_a_column_ignores,
    "dead parts": with_dead_parts,
    "filter bank": filter_bank,
}


@pytest.mark.parametrize("depth", [68, DEPTH, 2304])
@pytest.mark.parametrize("kind", OPERANDS)
def test_each_result_is_as_accurate_as_a_plain_sum(multiply, kind, depth):
    random = np.random.default_rng(depth)
    x, w = random.standard_normal((ROWS, depth)), random.standard_normal((depth, COLUMNS))
    x, w = (np.float32(operand) for operand in OPERANDS[kind](random, x, w))
    exact, sizes = np.float64(x) @ np.float64(w), np.abs(np.float64(x)) @ np.abs(np.float64(w))
    assert (np.abs(multiply(x, w) - exact) <= 3e-6 * sizes + 1e-35).all()


@pytest.mark.parametrize("depth", [DEPTH, 2048])
def test_an_infinity_or_nan_stays_in_its_row_or_column(multiply, depth):
    random = np.random.default_rng(0)
    x = random.standard_normal((ROWS, depth), np.float32)
    w = random.standard_normal((depth, COLUMNS), np.float32)
    x[4, 9], x[30, -1], w[8, 2], w[-1, 170] = np.inf, np.nan, -np.inf, np.nan
    with np.errstate(invalid="ignore"):
        expected = np.einsum("ik,kj->ij", np.float64(x), np.float64(w))
    np.testing.assert_allclose(multiply(x, w), expected, 0, 1e-3)


def test_small_whole_numbers_give_exact_sums(multiply):
    random = np.random.default_rng(0)
    x, w = random.integers(-9, 10, (ROWS, DEPTH)), random.integers(-9, 10, (DEPTH, COLUMNS))
    np.testing.assert_array_equal(multiply(np.float32(x), np.float32(w)), x @ w)
