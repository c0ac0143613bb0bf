"""The result of gradient descent."""

from typing import TYPE_CHECKING

from .._present.tables import Summary
from .._support.types import Array, Fields
from .point_estimates import PointEstimates

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class DescentFit(PointEstimates):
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
    _excuse = "only estimates and predictions"
    _stored = ("coef", "loss_history", "n_iter", "converged", "learning_rate", "_automatic")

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

    def plot_loss(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the loss against the step, and return the axes. Needs matplotlib."""
        from .._present import plots

        return plots.loss(ax, self.loss_history)
