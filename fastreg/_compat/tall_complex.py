"""A tall complex problem, from the Gram matrix of its real and imaginary parts as they lie."""

import numpy as np

from .._native import (
    LINEAR,
    StoredGram,
    complex_cholesky,
    divide,
    norms,
    scaled_inverse_norm,
    singular_values,
    summarise,
)
from .._support.types import Array, Matrix
from .contract import Answer
from .refinement import STATISTIC_TOLERANCE, gradient_of, real_rows

MILD_LOSS = 10  # a factor that is not worth a second pass, in x's error or the residuals' size


def by_normal_equations(a: Matrix, b: Matrix) -> tuple[Answer, Array, float] | None:
    """The answer, the columns' norms, and ‖a⁺‖_F once they have unit length. None unless the
    factor has the singular values to 8 digits.

    Cholesky errs by εκ². One step of refinement leaves no more error than QR would.
    """
    n, rows = a.shape[1], real_rows(a, b)
    if (found := complex_cholesky(rows)) is None:
        return None
    triangle, x, sizes, error = found
    inverse_norm = scaled_inverse_norm(triangle)
    if not error * inverse_norm**2 < 2 * STATISTIC_TOLERANCE:  # σ has half the error of σ²
        return None
    rss = sizes[n:] ** 2 - _solve(triangle, x)
    reach = sizes[n:] + norms(sizes[:n, None] * x)
    # What ‖a⁺‖² has over its least value, n, is about the largest eigenvalue of (aᴴa)⁻¹, or more.
    if inverse_norm**2 - n > MILD_LOSS or (reach**2 > MILD_LOSS**2 * rss).any():
        gradient, squares = gradient_of(rows, np.array([x, 0 * x]))
        step = np.asfortranarray(gradient)
        rss = np.maximum(squares - _solve(triangle, step), 0)
        x += step
    answer = Answer(np.ascontiguousarray(x), rss, n, singular_values(triangle))
    return answer, sizes[:n], inverse_norm


def _solve(triangle: Matrix, gradient: Matrix) -> Array:
    """Overwrite the gradient with (RᴴR)⁻¹ times it, and return the fall in the RSS."""
    divide(triangle, gradient, True)
    fall = norms(gradient) ** 2
    divide(triangle, gradient, False)
    return fall


def gram_of_blocks(a: Matrix, b: Matrix) -> StoredGram:
    """Of the real problem, in which a cell u + iv of a is the block [u, −v; v, u]."""
    fields = summarise(real_rows(a, b), LINEAR[0], extended=True).fields()
    products, p = fields["products"], 2 * a.shape[1]
    products[..., :p] += np.triu(products[..., :p], 1).transpose(0, 2, 1)

    def rows_for(part: int, sign_of_second: int) -> StoredGram:
        columns = np.r_[np.arange(p) ^ part, p + part : products.shape[2] : 2]
        signs, terms = np.ones(len(columns)), columns[:p]
        signs[1:p:2] = sign_of_second
        changes = {name: fields[name][columns] for name in ("scale", "shift", "epsilons")} | {
            "products": products[:, terms][..., columns] * signs[:p, None] * signs,
            "squares": fields["squares"][:, part::2],
            "levels": fields["levels"][terms] * signs[:p],
        }
        return StoredGram.of(LINEAR[0], fields | changes)

    return rows_for(0, -1) + rows_for(1, 1)
