"""The result of gradient descent."""

from typing import TYPE_CHECKING, NoReturn

from .._present.tables import Summary
from .._support.types import Array, Fields
from .estimates import Estimates
from .fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class DescentFit(Estimates):
    """The result of `gradient_descent`. It has estimates and predictions, and no inference.

    Attributes
    ----------
    loss_history : ndarray
        S(w)/(2m) at the start and after each step.
    n_iter : int
        The number of steps taken.
    converged : bool
        Whether the stopping rule was met.
    learning_rate : float
        The one given; or the one chosen, which applies to the standardised columns with momentum
        and cannot be passed back as `learning_rate`.
    """

    loss_history: Array
    n_iter: int
    converged: bool
    learning_rate: float
    _automatic: bool
    _stored = ("coef", "loss_history", "n_iter", "converged", "learning_rate", "_automatic")

    if not TYPE_CHECKING:  # which would take it to mean that any attribute exists

        def __getattr__(self, name: str) -> NoReturn:
            is_of_fit = hasattr(Fit, name) or name in Fit.__annotations__
            advice = ", only estimates and predictions; use ols for inference" * is_of_fit
            raise AttributeError(f"a DescentFit has no {name}{advice}")

    @property
    def method(self) -> str:
        """``"gradient descent"``."""
        return "gradient descent"

    def summary(self) -> Summary:
        """Return the coefficients and how the descent ended."""
        ending = f"{'Converged' if self.converged else 'Stopped'} after {self.n_iter:,} steps"
        rate = "learning rate" + " (for the standardised columns, with momentum)" * self._automatic
        statistics: list[Fields] = [
            {"RSS": self.rss, self._r2_label: self.r2},
            {rate: self.learning_rate},
        ]
        return self._describe(self.method, {"coef": self.coef}, statistics, [ending])

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def plot_loss(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the loss against the step, and return the axes. Needs matplotlib."""
        from .._present import plots

        return plots.loss(ax, self.loss_history)
