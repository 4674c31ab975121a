"""A column's sums do not depend on how its matrix lies in memory."""

import numpy as np
import pytest

from fastmetrics.backends import compiled, vectorised
from fastmetrics.backends.datatypes import Term
from fastmetrics.definitions.regression import squared_error

ANY = (-1e300, 1e300, -1e300, 1e300)
LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "part of longer columns": lambda x: np.asfortranarray(np.vstack([x, x + 9]))[: len(x)],
    "columns backwards": lambda x: np.asfortranarray(x[:, ::-1])[:, ::-1],
    "every other row": lambda x: x.repeat(2, axis=0)[::2],
}


def matrices(shape, dtype):
    rng = np.random.default_rng(shape)
    y, p = (100 * rng.normal(size=(2, *shape))).astype(dtype)
    return y, p, rng.random(shape[0]) * (rng.random(shape[0]) < 0.9)


@pytest.mark.parametrize("dtype", ["float64", "int16"])
@pytest.mark.parametrize("shape", [(1, 5), (3, 700), (129, 2), (2048, 3), (4500, 17)])
def test_each_column_adds_up_as_a_vector_does(shape, dtype):
    y, p, weights = matrices(shape, dtype)
    centre = y[0].astype(float)
    for w in (None, weights):
        pairs = list(zip(y.T, p.T, strict=True))
        moments = [compiled.centred_sums(*x, w, c, 1.0) for x, c in zip(pairs, centre, strict=True)]
        for lay in LAYOUTS.values():
            for other in (lay, np.ascontiguousarray):
                weight, *sums = compiled.centred_sums(lay(y), other(p), w, centre, 1.0)
                assert weight == moments[0][0]
                np.testing.assert_array_equal(sums, np.transpose(moments)[1:])
        for term in (Term(squared_error), Term(squared_error, reduce="max")):
            expected = [vectorised.reduce_term(term, *x, w, ANY)[0] for x in pairs]
            each = [compiled.reduce_term(term, *x, w, ANY)[0] for x in pairs]
            np.testing.assert_allclose(each, expected, rtol=1e-12)
            for lay in LAYOUTS.values():
                values, weight, inside = compiled.reduce_term(term, lay(y), lay(p), w, ANY)
                assert inside
                assert weight == moments[0][0]
                np.testing.assert_array_equal(values, each)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_bad_value_is_seen_in_any_place(layout):
    y, p, _ = matrices((300, 4), "float64")
    for place in ((0, 0), (299, 3), (128, 1)):
        bad = p.copy()
        bad[place] = np.nan
        given = map(LAYOUTS[layout], (y, bad))
        assert not compiled.reduce_term(Term(squared_error), *given, None, ANY)[2]
