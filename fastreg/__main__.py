"""``python -m fastreg``: fit the iris data, then time a fit beside NumPy's."""

import timeit

import numpy as np

import fastreg


def main() -> None:
    iris = fastreg.datasets.iris()
    print("Petal length on sepal length (x1), in Fisher's iris data\n")
    print(fastreg.ols(iris["sepal_length"], iris["petal_length"]))

    rng = np.random.default_rng(0)
    X = rng.standard_normal((200_000, 20))
    y = X @ rng.standard_normal(20) + rng.standard_normal(len(X))
    ours = min(timeit.repeat(lambda: fastreg.ols(X, y), number=1, repeat=100))
    numpys = min(timeit.repeat(lambda: np.linalg.lstsq(X, y), number=1, repeat=5))
    print(f"\n{len(X):,} rows, {X.shape[1]} columns")
    print(f"numpy.linalg.lstsq {numpys * 1e3:8.2f} ms")
    print(f"fastreg.ols        {ours * 1e3:8.2f} ms, {numpys / ours:.0f} times as fast")


if __name__ == "__main__":
    main()
