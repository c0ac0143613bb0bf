"""Polynomials that are orthogonal over the data points."""

from typing import Any, Self

import numpy as np

from .._data.inputs import as_columns, check_one_variable
from .._data.schema import Schema
from .._native import Basis, Domain, Observations, legendre, terms_at
from .._support.state import pack, unpack
from .._support.types import Array, Data
from .polynomials import Orthogonalised, check_degree, orthogonalise


def build_orthogonal(
    rows: Observations, degree: int, strict: bool
) -> tuple[Domain, Orthogonalised]:
    check_one_variable(rows.inputs.n_columns)
    domain = rows.domain()
    start = legendre(domain, min(degree, rows.inputs.n_rows - 1), True, False)
    found = orthogonalise(rows.solve, start)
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

    def __init__(self, x: Data, degree: int, weights: Data = None) -> None:
        inputs = as_columns(x, "x")
        rows = Observations(
            inputs, None, None if weights is None else as_columns(weights, "weights"), False
        )
        self._basis = build_orthogonal(rows, check_degree(degree), strict=True)[1].solution.basis
        self._schema = Schema(1, inputs.names, inputs.time_kinds, True, None)

    @classmethod
    def _of(cls, basis: Basis, schema: Schema) -> Self:
        self = cls.__new__(cls)
        self._basis, self._schema = basis, schema
        return self

    def __call__(self, x: Data) -> Array:
        """Return P₀ … P_d at these points, shape (len(x), degree + 1)."""
        return terms_at(self._schema.match(x, "x"), self._basis)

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
        return pack({"basis": self._basis.fields(), "schema": self._schema.state()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = unpack(state)
        self._basis, self._schema = Basis.of(fields["basis"]), Schema.of(fields["schema"])
