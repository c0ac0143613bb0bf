"""`Fit`, the result of every model."""

from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from .._data.arrays import at_least_1d, index_of, is_scalar
from .._data.inputs import as_columns, as_floats, weights_of
from .._data.levels import with_hidden_gaps
from .._native import Columns, Observations, Rows, Solution, leverage, predict, residuals, survey
from .._support.arithmetic import ratio
from .._support.types import Array, Data, Matrix
from .._support.warnings import listing, warn, why_aliased
from .aliases import breaks_aliases
from .binding import conditional_root, reduced
from .calibration import INNER_STEPS, Calibration
from .covariance import Choice
from .covariance.known import KNOWN_DF
from .covariance.root import net_length
from .hypotheses import FTest
from .influence import Fitted, Influence, influence
from .lack_of_fit import replicates, split_residuals
from .nested import check_nested, has_residuals, is_rounding, residual_lengths
from .reporting import Reporting
from .significance import critical_t, f_pvalues

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TooLarge(ValueError):
    """A coefficient is beyond float64's range."""


class Fit(Reporting):
    """A fitted least-squares model. It is immutable, picklable, and holds none of the data.

    Definitions follow R's ``lm``. With k targets, whatever is given for each term gains a last
    axis of length k, and each scalar statistic becomes an array of k.

    Attributes
    ----------
    coef : ndarray
        The coefficient of each of `terms`; 0 for an aliased one.
    stderr : ndarray
        Their standard errors; NaN for an aliased one.
    """

    _expects_aliases = False
    _stored: tuple[str, ...] = (
        "coef",
        "stderr",
        "_cov_type",
        "_cov_df",
        "_robust_root",
        "_unseen",
        "_mapped_root",
        "_binding",
    )

    @classmethod
    def _of(cls, schema: tuple[Any, ...], solution: Solution, **others: Any) -> Self:
        fit = cls.__new__(cls)
        fields = fit.__dict__
        fields["coef"], fields["stderr"], is_finite = solution.report(schema[3])
        fields["_solution"], fields["_described"] = solution, schema
        if others:
            fields.update(others)
        if not is_finite and cls is Fit:
            raise TooLarge("a coefficient is too large for float64; change the units of X or y")
        if solution.deficient and not fit._expects_aliases and fit.aliased:
            fit._warn_of_aliases()
        if not is_finite:
            warn("some coefficients are beyond float64's range; predict is not affected")
        return fit

    @property
    def _explainers(self) -> str:
        return "other terms"

    def _warn_of_aliases(self) -> None:
        cause = why_aliased(
            self._solution.tally["root_range"], f"{self._explainers} already explain them"
        )
        if self.n_obs < len(self.terms):
            cause = f"there are more terms ({len(self.terms)}) than rows ({self.n_obs})"
        warn(f"aliased terms get a coefficient of 0, because {cause}: {listing(self.aliased)}")

    def _with_cov(self, choice: Choice) -> Self:
        """Finish construction with another covariance, or with one from the tangent."""
        if isinstance(choice, tuple):
            fitted = Fitted(self._solution, self._tangent, choice[1], self.df_resid)
            root, unseen, mapped, df = (
                conditional_root(self._binding, choice[0], fitted)
                if self._binding
                else choice[0].root(fitted)
            )
            self.__dict__.update(_robust_root=root, _unseen=unseen, _mapped_root=mapped)
            self.__dict__.update(_cov_type=choice[0].name, _cov_df=df)
        elif choice == "known":
            self.__dict__.update(_cov_type=choice, _cov_df=KNOWN_DF)
        if choice != "classical" or self._n_searched or self._n_absorbed or self._binding:
            stderr = self._stderr_of(self._user_root[:, : self._solution.p])
            self.__dict__["stderr"] = self._by_target(stderr.T)
        return self

    # Tests with other fits, or with the data

    def compare(self, larger: "Fit") -> FTest:
        """Return the F test of this model against a larger one that contains it.

        Parameters
        ----------
        larger : Fit
            Of the same rows, with the classical or the known covariance, which the test uses.
        """
        if not isinstance(larger, Fit):
            raise TypeError(f"larger must be a Fit, not {type(larger).__name__}")
        check_nested(self, larger)
        if larger._robust_root is not None:
            raise ValueError(
                f"compare assumes equal, independent errors, but the larger fit's covariance is "
                f"{larger._cov_type}; use larger.test(terms) on the terms that it adds"
            )
        n, rest = self.df_resid - larger.df_resid, residual_lengths(larger)
        gain = net_length(np.maximum(residual_lengths(self), rest), rest)
        f = ratio(gain, larger._in_units(larger._noise)) ** 2 / n
        pvalues = f_pvalues(f, n, np.nan if self._search_note else larger._df_of_tests)
        return FTest(self._by_target(f), (n, larger._df), self._by_target(pvalues))

    def lack_of_fit(self, X: Data, y: Data, weights: Data = None) -> FTest:
        """Return the F test of this model against a mean for each set of replicated rows.

        Parameters
        ----------
        X, y, weights
            The data that was fitted. Replicates are rows with the same X.
        """
        rows = self._fitted_rows(X, y, weights)
        errors, weights = residuals(self._solution, rows.inputs, rows.targets), weights_of(rows)
        kept = (weights > 0) & np.isfinite(errors).all(axis=1)
        if (m := int(kept.sum())) != self.n_obs:
            raise ValueError(
                f"X has {m:,} rows but {self.n_obs:,} were fitted; pass the fitted rows"
            )
        codes = replicates(rows.inputs, kept)
        missed, scatter = split_residuals(errors[kept], weights[kept], codes)
        if not has_residuals(self, np.hypot(missed, scatter)):
            raise ValueError(
                "these rows do not have the fit's RSS; pass the X, y and weights fitted"
            )
        if not (df := m - int(codes.max()) - 1):
            raise ValueError("lack_of_fit needs replicates, but no two rows have the same X")
        if np.any((n := self.df_resid - df) < 1):
            raise ValueError(
                f"the model has a parameter for each of the {m - df} distinct rows of X, so it "
                "cannot lack fit"
            )
        f = ratio(missed * ~is_rounding(residual_lengths(self), self), scatter) ** 2 * df / n
        pvalues = f_pvalues(f, n, np.nan if self._search_note else df)
        return FTest(self._by_target(f), (n, df), self._by_target(pvalues))

    # Rows

    @property
    def _is_deficient(self) -> bool:
        return bool(self._solution.deficient and self.aliased)

    def _undetermined(self, inputs: Columns) -> Matrix | None:
        return breaks_aliases(self._solution, inputs) if self._is_deficient else None

    def _defined(self, values: Array, inputs: Columns) -> Array:
        if (broken := self._undetermined(inputs)) is not None and broken.any():
            values[broken] = np.nan
            warn(
                f"{broken.sum()} rows, first row {broken.argmax()}, break the relation that "
                f"made {listing(self.aliased)} aliased, so the fit cannot predict them: NaN"
            )
        return super()._defined(values, inputs)

    def interval(
        self,
        X: Data,
        kind: Literal["confidence", "prediction"] = "confidence",
        level: float = 0.95,
        weights: Data = None,
    ) -> Array:
        """Return intervals at new points.

        Parameters
        ----------
        X : array_like or frame
            As for `predict`.
        kind : {"confidence", "prediction"}
            For the mean, or for one new observation.
        level : float
            The coverage.
        weights : float or array_like, optional
            Inverse variances of the new observations, on the scale of the fitted weights. A
            weighted fit needs them for a prediction interval.

        Returns
        -------
        ndarray
            The lower and upper ends: shape (m, 2), or (m, k, 2).
        """
        if kind not in ("confidence", "prediction"):
            raise ValueError(f"kind must be 'confidence' or 'prediction', not {kind!r}")
        inputs = self._schema.match(X)
        margin = self._margin(inputs, kind, level, weights)
        centre = self._defined(predict(self._solution, inputs, self._is_pinned), inputs)
        margin = margin.reshape(centre.shape)
        return np.stack([centre - margin, centre + margin], axis=-1)

    def _margin(self, inputs: Columns, kind: str, level: float, weights: Data) -> Array:
        spread = self._mean_stderr(inputs)
        if kind == "prediction":
            columns = self._weights(weights, inputs, "the new rows' weights, on the fitted scale")
            noise = ratio(self._in_units(self._noise), np.sqrt(as_floats(columns)))
            spread = np.hypot(spread, noise)
        return critical_t(self._df, level) * spread

    def _span(self) -> tuple[float, float]:
        """The range of a curve's x. Any about the data serves for a straight line."""
        solution, j = self._solution, self._solution.p - 1
        heaviest = solution.tally["root_range"][1] * solution.root_scale
        radius = solution.norms[j] / heaviest / solution.scale[j]
        middle = solution.shift[j] / solution.scale[j]
        return middle - radius, middle + radius

    def inverse(
        self, y: Data, level: float = 0.95, weights: Data = None, *, target: int | None = None
    ) -> Array:
        """Return the x that gave each new reading, for a curve that is monotone over its data.

        Parameters
        ----------
        y : float or array_like
            The readings.
        level : float
            The coverage of the limits, which are where the prediction band meets the reading.
        weights : float or array_like, optional
            The readings' weights, as for `interval`: 3 for the mean of three.
        target : int, optional
            Which one, if there are several.

        Returns
        -------
        ndarray
            Rows of (estimate, low, high), in seconds if x holds times. A limit is infinite if the
            band never lets go of the reading. A row is NaN if the curve turns before reaching it.
        """
        self._check_curve("inverse")
        t, columns = self._target(target), as_columns(at_least_1d(y), "y")
        if columns.n_columns != 1:
            raise ValueError(f"y must be one column of readings, but it has {columns.n_columns}")
        wanted = "the readings' weights, on the fitted scale"
        weights, readings = (
            as_floats(self._weights(weights, columns, wanted))[:, 0],
            as_floats(columns)[:, 0],
        )

        def margin(weight: float, x: Array) -> Array:
            return self._margin(Columns("x", (x,)), "prediction", level, weight)[:, t]

        grid = self._with_marks(np.linspace(*self._span(), INNER_STEPS + 1))
        calibration = Calibration(lambda x: self._drawn(Columns("x", (x,)), t), grid)
        return calibration.table(
            readings, weights, margin, self._solution.p - self._solution.basis.intercept == 1
        )

    def _mean_stderr(self, inputs: Columns) -> Array:
        if self._robust_root is None and not self._binding:
            with np.errstate(invalid="ignore"):  # infinitely far from a perfect fit
                spread = np.sqrt(leverage(self._tangent, inputs))[:, None] * self._noise
        else:
            added, *subtracted = (
                np.sqrt([leverage(self._tangent, inputs, f.T) for f in part]).T
                for part in np.split(self._root, self._root.shape[2] // self._tangent.p, axis=2)
            )
            spread = net_length(added, *subtracted) if subtracted else added
        return spread * self._solution.target_unit

    def influence(self, X: Data, y: Data, weights: Data = None) -> Influence:
        """Return the leverage, Cook's distance and studentized residual of each fitted row.

        Parameters
        ----------
        X, y, weights
            The data that was fitted.
        """
        rows = self._fitted_rows(X, y, weights)
        fitted = Fitted(self._solution, self._tangent, rows, self.df_resid)
        n_parameters = self.rank + self._n_searched
        if self._binding:
            if self._solution.n_targets > 1 or not (n_parameters := self._binding["n_free"][0]):
                raise ValueError("under constraints, influence needs one target and a free term")
            fitted = reduced(self._binding, fitted, 0)
        hats, *by_target = influence(fitted, self._in_units(self._deviation), n_parameters)
        if weights is None and (n_rows := np.count_nonzero(hats == hats)) > self.n_obs:
            raise ValueError(
                f"X has {n_rows} rows but {self.n_obs} were fitted; pass the fitted rows, with "
                "any weights that left some out"
            )
        return Influence(hats, *map(self._by_target, by_target))

    def _fitted_rows(self, X: Data, y: Data, weights: Data, label: str = "X") -> Observations:
        """The data that was fitted, as the user gives it again. Any gaps are dropped."""
        inputs = self._schema.match(X, label, y, weights)
        columns = self._weights(weights, inputs, "the weights that were fitted")
        targets = with_hidden_gaps(as_columns(y, "y", self._schema.targets), inputs)
        return Observations(inputs, targets, None if weights is None else columns, True)

    def _weights(self, weights: Data, inputs: Columns, wanted: str) -> Columns:
        """A weight for each row, from one number for all, or from None if the fit had none."""
        if weights is None and tuple(self._solution.tally["root_range"]) != (1, 1):
            raise ValueError(f"this fit is weighted, so it needs weights=: {wanted}")
        if weights is None or is_scalar(weights):
            weights = np.full(inputs.n_rows, 1.0 if weights is None else weights)
        columns = as_columns(weights, "weights")
        survey(Rows(inputs, None, columns, True), allow_empty=True)
        return columns

    def plot_diagnostics(
        self, X: Data, y: Data, weights: Data = None, *, target: int | None = None
    ) -> "Figure":
        """Draw residuals, a normal Q-Q plot, leverage and Cook's distance on a new figure, and
        name the worst rows by their index or position. Needs matplotlib."""
        from .._present import plots

        index = next((own for own in map(index_of, (X, y)) if own is not None), None)
        X = self._schema.match(X, y=y, weights=weights)
        t, rows = self._target(target), self.influence(X, y, weights)
        errors, studentized, cooks = (
            values.reshape(len(values), -1)[:, t]
            for values in (self.residuals(X, y), rows.studentized, rows.cooks)
        )
        return plots.diagnostics(
            self._drawn(X, t), errors, studentized, rows.leverage, cooks, index
        )
