"""Draw the manual's figures: python docs/figures.py. The first one times this machine."""

import sys
import time
import timeit
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import scipy.linalg
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import fastreg

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "tests"))
plt.rcParams.update(
    {"svg.fonttype": "none", "svg.hashsalt": "fastreg", "figure.figsize": (5.5, 3.4)}
)
rng = np.random.default_rng(0)

SOLVERS = {
    "fastreg": lambda X, y: fastreg.lstsq(X, y)[0],
    "solve(X.T @ X, X.T @ y)": lambda X, y: np.linalg.solve(X.T @ X, X.T @ y),
    "numpy.linalg.lstsq": lambda X, y: np.linalg.lstsq(X, y)[0],
    "scipy.linalg.lstsq, gelsy": lambda X, y: scipy.linalg.lstsq(X, y, lapack_driver="gelsy")[0],
    "scikit-learn": lambda X, y: LinearRegression(fit_intercept=False).fit(X, y).coef_,
    "statsmodels": lambda X, y: sm.OLS(y, X).fit().params,
}


def save(ax, name):
    ax.figure.savefig(HERE / "figures" / f"{name}.svg", metadata={"Date": None})


def speed_and_digits():
    """Repeating 200 rows gives a million whose exact solution is cheap to find."""
    from oracle import conditioned, solve

    points = {name: [] for name in SOLVERS}
    for cond in (1, 1e3, 1e8):
        X = conditioned(rng, 200, 20, cond)
        y = X @ rng.standard_normal(20) + rng.standard_normal(200) / cond
        exact, data = solve(X, y, intercept=False), (np.tile(X, (5000, 1)), np.tile(y, 5000))
        for name, solver in SOLVERS.items():
            time.sleep(0.2)
            seconds = min(timeit.repeat(lambda f=solver, a=data: f(*a), number=1, repeat=5))
            points[name].append(
                (1e3 * seconds, np.clip(-np.log10(exact.error(solver(*data))), 0, 16))
            )
    _, ax = plt.subplots(figsize=(8, 3.8), layout="constrained")
    for (name, path), color in zip(
        points.items(), ["C3", "C1", "C0", "C2", "C4", "C7"], strict=True
    ):
        ax.plot(*np.transpose(path), color=color, label=name)
        for point, marker in zip(path, "os^", strict=True):
            ax.plot(*point, marker, color=color)
    for marker, label in zip("os^", ["κ = 1", "κ = 1e3", "κ = 1e8"], strict=True):
        ax.plot([], [], marker, color="black", label=label)
    ax.set(xscale="log", xlabel="milliseconds for 1,000,000 × 20", ylabel="correct digits")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.figure.legend(loc="outside right center", frameon=False)
    save(ax, "speed-and-digits")


def models():
    iris = fastreg.datasets.iris()
    x, y = iris["sepal_length"], iris["petal_length"]
    save(fastreg.ols(x, y).plot(x, y), "linear")
    save(fastreg.gradient_descent(np.c_[x, iris["petal_width"]], y).plot_loss(), "descent")
    x = rng.uniform(1990, 2020, 80)
    y = np.sin(x / 4) + rng.standard_normal(80) / 5
    save(fastreg.polynomial(x, y, "auto").plot(x, y), "polynomial")
    y = np.interp(x, [1990, 2001, 2012, 2020], [0, 4, 1, 2]) + rng.standard_normal(80) / 4
    save(fastreg.piecewise(x, y, n_knots="auto").plot(x, y), "piecewise")
    y += 3 * (x > 2001)
    save(fastreg.piecewise(x, y, n_knots=2, jumps=True).plot(x, y), "jumps")
    _, ax = plt.subplots(layout="constrained")
    grid = np.linspace(x.min(), x.max(), 100)
    ax.plot(grid, fastreg.OrthogonalBasis(x, 4)(grid), label=[f"P{j}" for j in range(5)])
    ax.legend(ncols=5)
    save(ax, "orthogonal")
    X = rng.uniform([300, 1], [360, 5], (40, 2))
    y = 90 - (((X - [335, 2.5]) / [10, 1]) ** 2).sum(axis=1) + rng.standard_normal(40) / 2
    save(fastreg.polynomial(X, y, 2).plot(X, y), "surface")


if __name__ == "__main__":
    speed_and_digits()
    models()
