"""One object of each stored type. Run this file to write the fixtures of a new format."""

import pickle
from pathlib import Path

import numpy as np

import fastreg

X = np.array([0, 1, 2, 3, 5, 8, 9, 11, 12, 14.0])
Y = np.array([1, 3, 2, 6, 9, 7, 4, 3, 1, 2.0])
DAYS = X.astype("M8[D]")
FOLDER = Path(__file__).with_name("pickles")


def examples():
    return {
        "ols": fastreg.ols(X, np.c_[Y, X * Y], weights=Y, cov="HC3"),
        "polynomial": fastreg.polynomial(X, Y, 2),
        "orthogonal": fastreg.orthogonal(X, Y, 3),
        "basis": fastreg.OrthogonalBasis(X, 3),
        "piecewise": fastreg.piecewise(DAYS, Y, n_knots=1),
        "descent": fastreg.gradient_descent(X, Y, learning_rate=0.01, max_iter=5, tol=0),
        "fits": fastreg.grouped(X, Y, list("ab" * 5)),
        "accumulator": fastreg.Accumulator().update(X, Y, Y),
        "polynomial accumulator": fastreg.Accumulator(degree=2, domain=(0, 14)).update(X, Y),
        "piecewise accumulator": fastreg.Accumulator(knots=[6]).update(X, Y),
    }


if __name__ == "__main__":
    stored = examples()
    with (FOLDER / f"format-{stored['ols'].__getstate__()['format']}.pickle").open("xb") as file:
        pickle.dump(stored, file, protocol=4)
