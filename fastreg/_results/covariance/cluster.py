"""A covariance that allows for any correlation within clusters (Liang and Zeger, 1986). With two
sets of keys it is V₁ + V₂ − V₁₂, where V₁₂ clusters by both (Cameron, Gelbach and Miller, 2011)."""

import numpy as np

from ..._data.groups import Keys, index_of_rows
from ..._data.keys import Codes
from ..._native import Observations, Scores, cluster_middles
from ..._support.types import Array, Data
from ..influence import Fitted
from .correlated import correlated_root
from .root import Root

LABELS = "Cluster's keys", "Cluster's more_keys"
ALONE = -1  # the code of a row that shares its cluster with no other


class Cluster:
    """Clustered standard errors, as a `cov`.

    The factor is G/(G − 1) · (m − 1)/(m − k), and tests have G − 1 degrees of freedom, where G
    counts the clusters that have a fitted row.

    Parameters
    ----------
    keys : array_like, series or frame
        Each row's cluster: numbers, text, categories or times. The columns of a frame make one
        key together. A missing key is a gap, as `missing` treats it.
    more_keys : array_like, series or frame, optional
        A second set, for two-way clustering. G is then the smaller count.
    """

    def __init__(self, keys: Data, more_keys: Data = None) -> None:
        self.keys, self.more_keys = keys, more_keys

    def __repr__(self) -> str:
        return "Cluster(keys)" if self.more_keys is None else "Cluster(keys, more_keys)"


def _shared_cells(first: Keys, second: Keys) -> tuple[Codes, int]:
    """Codes for the pairs of keys that several rows share, and their number. In a panel there are
    as many pairs as rows, and those need no sums."""
    pairs = first.codes * second.count
    pairs += second.codes
    if 2 * first.count * second.count <= len(pairs):
        return pairs, first.count * second.count
    order = pairs.argsort()
    pairs.sort()
    repeats = np.r_[False, pairs[1:] == pairs[:-1], False]
    has_earlier, has_later = repeats[:-1], repeats[1:]
    numbers = np.cumsum(has_later & ~has_earlier)
    count = int(numbers[-1])
    numbers -= 1
    numbers[~(has_earlier | has_later)] = ALONE
    pairs[order] = numbers
    return pairs, count


class Clustered:
    n_nested = 0  # absorbed effects that k leaves out

    def __init__(self, keys: list[Keys]) -> None:
        self._keys, self.name = keys, "two-way " * (len(keys) > 1) + "clustered"
        self.codes = [own.codes for own in keys]  # arbitrary at rows that do not count

    def root(self, fitted: Fitted) -> Root:
        m = fitted.solution.n_obs
        k = m - fitted.df_resid - self.n_nested
        cells = [_shared_cells(*self._keys)] if len(self._keys) > 1 else []
        n_clusters = 0

        def middles(scores: Scores) -> list[Array]:
            nonlocal n_clusters
            added, counts = zip(
                *(cluster_middles(scores, keys.codes, keys.count) for keys in self._keys),
                strict=True,
            )
            if (n_clusters := min(counts)) < 2:
                raise ValueError(
                    f"{LABELS[counts.index(n_clusters)]} put all the fitted rows in one cluster; "
                    "clustered errors need at least two clusters"
                )
            gain = n_clusters / (n_clusters - 1) * (m - 1) / max(m - k, 1)
            subtracted = (cluster_middles(scores, *pairs)[0] for pairs in cells)
            return [gain * middle for middle in (sum(added), *subtracted)]

        return correlated_root(fitted, middles)._replace(df=n_clusters - 1)


def clustered(cluster: Cluster, rows: Observations) -> tuple[Clustered, Observations]:
    """The estimator for these rows, and those of them that have their keys."""
    given = [cluster.keys] if cluster.more_keys is None else [cluster.keys, cluster.more_keys]
    sets = [
        Keys(by, rows.inputs.n_rows, index_of_rows(rows), LABELS[j]) for j, by in enumerate(given)
    ]
    for keys in sets:
        rows = keys.without_gaps(rows)
    return Clustered(sets), rows
