"""Polynomials that are orthogonal over the data points, and regression on them."""

from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np

from .._bases.recurrence import (
    Orthogonalised,
    as_chebyshev,
    check_degree,
    orthogonalise,
    requested_degree,
    with_terms,
)
from .._bases.selection import best_prefix, nested_rss
from .._data.inputs import as_columns, check_one_variable, observe
from .._native.apply.rowwise import Evaluator
from .._native.bases.polynomials import Domain, domain_of, legendre
from .._native.rows.basis import Basis
from .._native.rows.columns import Rows
from .._native.solve.solver import solve
from .._results.fit import Fit
from .._results.inference import check_cov
from .._results.model import Schema, basis_from, basis_state
from .._support.state import pack, read_only, unpack
from .._support.types import Array, Data


def _build(rows: Rows, degree: int, strict: bool) -> tuple[Domain, Orthogonalised]:
    check_one_variable(rows)
    domain = domain_of(rows)
    start = legendre(domain, min(degree, rows.inputs.n_rows - 1), True, False)
    found = orthogonalise(partial(solve, rows), start)
    if strict and found.degree < degree:
        cause = (
            "has too few distinct values, or is too clustered" if found.degree else "is constant"
        )
        raise ValueError(
            f"x {cause}: these points support orthogonal polynomials up to degree "
            f"{found.degree}, not {degree}"
        )
    return domain, found


class OrthogonalBasis:
    """The polynomials P₀ … P_d that are orthogonal over given points.

    P₀ = 1, and each has a positive leading coefficient and a weighted mean square of 1. With
    t = `scale` · x − `shift`, they follow βₖ₊₁Pₖ₊₁ = (t − αₖ)Pₖ − βₖPₖ₋₁.

    Parameters
    ----------
    x : array_like or series
        The points.
    degree : int
        The highest degree, d.
    weights : array_like, optional
        Weights of the points.

    Raises
    ------
    ValueError
        If the polynomials cannot be made orthogonal to 1e-10. It names the highest degree that
        the points support.

    Examples
    --------
    >>> OrthogonalBasis([-1, 1], 1)([3])
    array([[1., 3.]])
    """

    __module__ = "fastreg"

    def __init__(self, x: Data, degree: int, weights: Data = None) -> None:
        inputs = as_columns(x, "x")
        rows = Rows(
            inputs, None, None if weights is None else as_columns(weights, "weights"), False
        )
        self._basis = _build(rows, check_degree(degree), strict=True)[1].basis
        self._schema = Schema(1, inputs.names, inputs.clocks, True, None)

    @classmethod
    def _of(cls, basis: Basis, schema: Schema) -> Self:
        self = cls.__new__(cls)
        self._basis, self._schema = basis, schema
        return self

    def __call__(self, x: Data) -> Array:
        """Return P₀ … P_d at these points, shape (len(x), degree + 1)."""
        p = self.degree + 1
        rows = Rows(self._schema.match(x, "x"), None, None, True)
        return Evaluator(self._basis, np.ones(p), np.zeros(p)).terms(rows, p)

    @property
    def degree(self) -> int:
        """The highest degree."""
        return len(self._basis.terms)

    @property
    def scale(self) -> float:
        """The power of two that multiplies x."""
        return float(self._basis.input_scale[0])

    @property
    def shift(self) -> float:
        """What is then subtracted."""
        return float(self._basis.input_shift[0])

    @property
    def alpha(self) -> Array:
        """α₀ … α_{d−1}, as high and low parts: shape (d, 2)."""
        return self._basis.terms["centre"].copy()

    @property
    def beta(self) -> Array:
        """β₁ … β_d, as high and low parts: shape (d, 2)."""
        from fractions import Fraction

        betas = [1 / (Fraction(high) + Fraction(low)) for high, low in self._basis.terms["gain"]]
        return np.array([(float(b), float(b - Fraction(float(b)))) for b in betas]).reshape(-1, 2)

    def __repr__(self) -> str:
        return f"OrthogonalBasis(degree={self.degree})"

    def __getstate__(self) -> dict[str, Any]:
        return pack({"basis": basis_state(self._basis), "schema": self._schema._asdict()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = unpack(state)
        self._basis, self._schema = basis_from(fields["basis"]), Schema(**fields["schema"])


class OrthogonalFit(Fit):
    """A fit on orthogonal polynomials: `coef` holds α₀ … α_d."""

    __module__ = "fastreg"

    _domain: Array
    _stored = (*Fit._stored, "_domain", "_chose_degree")

    def _term_names(self) -> tuple[str, ...]:
        return tuple(f"P{j + 1}" for j in range(self.degree))

    @property
    def degree(self) -> int:
        """The highest degree."""
        return self.basis.degree

    @cached_property
    def basis(self) -> OrthogonalBasis:
        """The polynomials."""
        return OrthogonalBasis._of(self._model.basis, self._schema)

    @cached_property
    def rss_by_degree(self) -> Array:
        """The RSS of the fits of degree 0 … d."""
        return read_only(self._by_target(self._squared(nested_rss(self._model.solution))))

    def to_numpy(self, target: int | None = None) -> np.polynomial.Chebyshev:
        """Return the curve as a Chebyshev series on the range of the data.

        Parameters
        ----------
        target : int, optional
            Which one, if there are several.
        """
        return as_chebyshev(self._model, self._domain, self._target(target))


def orthogonal(
    x: Data,
    y: Data,
    degree: int | Literal["auto"],
    *,
    max_degree: int = 10,
    weights: Data = None,
    missing: str = "raise",
    cov: str = "classical",
) -> OrthogonalFit:
    """Fit y = α₀P₀(x) + … + α_d P_d(x), on polynomials that are orthogonal over the data.

    Raising the degree leaves the lower coefficients unchanged.

    Parameters
    ----------
    x : array_like or series
        Shape (m,).
    y : array_like, series or frame
        Shape (m,) or (m, k).
    degree : int or "auto"
        ``"auto"`` chooses by BIC.
    max_degree : int
        The highest degree that ``"auto"`` tries.
    weights, missing, cov
        As for `ols`.

    Returns
    -------
    OrthogonalFit

    Raises
    ------
    ValueError
        If the points do not support this degree; see `OrthogonalBasis`.
    """
    check_cov(cov)
    automatic, highest = requested_degree(degree, max_degree)
    rows = observe(x, y, weights, missing, "x")
    domain, (basis, solution, supported, _) = _build(rows, highest, strict=not automatic)
    if automatic:
        n_terms = best_prefix(solution, supported + 1, rows.targets.epsilons)
        basis = with_terms(basis, basis.terms[: n_terms - 1], basis.delicate)
        solution = solve(rows, basis)
    fit = OrthogonalFit._of(
        rows.schema(),
        basis,
        solution,
        _domain=np.array([domain.low, domain.high]),
        _chose_degree=automatic,
    )
    return fit if cov == "classical" else fit._with_cov(rows, cov)
