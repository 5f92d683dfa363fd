"""A panel's own design, given to other units, in which it can have no effect."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.core.words import counted
from datarich.data.observations import Observations
from datarich.data.panel import Panel
from datarich.effects.estimator import Estimator

_NEARLY_ALL = 0.8  # of the units, without the rest of which errors are about a tenth larger
MAX_CELLS = 1_000_000  # Each placebo fits every method again.


@dataclass(frozen=True)
class PlaceboDesign:
    """The `rows` of a panel, and a path of treatments for each of its `blocks` of units.

    A placebo shuffles the `paths` among the blocks. `description` says what the rows are.
    """

    panel: Panel
    rows: Observations
    blocks: Array
    paths: Array
    description: str

    @property
    def count(self) -> int:
        """How many distinct placebos there are."""
        repeats = np.unique(self.paths, axis=0, return_counts=True)[1]
        return math.factorial(len(self.paths)) // math.prod(map(math.factorial, repeats))

    def draw(self, most: int, rng: np.random.Generator) -> Iterator[Panel]:
        """Distinct ones: all that there are, or the `most`."""
        kinds, labels = np.unique(self.paths, axis=0, return_inverse=True)
        wanted = min(most, self.count)
        seen: set[bytes] = set()
        while len(seen) < wanted:
            order = rng.permutation(labels.ravel())
            if order.tobytes() not in seen:
                seen.add(order.tobytes())
                treatments = kinds[order[self.blocks[self.rows.unit]], self.rows.time]
                yield self.panel.with_observations(replace(self.rows, treatments=treatments))


def _blocks(panel: Panel, treatments: Array) -> Array:
    """Each unit's cluster if the clusters are treated as wholes, or else its own number."""
    if panel.clusters is None:
        return np.arange(len(treatments))
    first = np.unique(panel.clusters, return_index=True)[1]
    whole = (treatments == treatments[first[panel.clusters]]).all()
    return panel.clusters if whole else np.arange(len(treatments))


def _among_untreated(panel: Panel, blocks: Array, paths: Array) -> PlaceboDesign:
    """With the same share of them treated, by paths that are spread over the real ones."""
    treated = paths.any(axis=1)
    pool = np.flatnonzero(~treated)
    count = np.clip(round(len(pool) * treated.mean()), 1, len(pool) - 1)
    real = paths[treated][np.argsort(paths[treated].sum(axis=1), kind="stable")]
    fake = np.zeros((len(pool), paths.shape[1]))
    fake[:count] = real[((np.arange(count) + 0.5) * len(real) / count).astype(int)]
    kept = np.isin(blocks, pool)
    smaller = panel.subset(kept, np.ones(paths.shape[1], bool))
    own = np.searchsorted(pool, blocks[kept])
    words = (
        f"{count:,} of the {counted(len(pool), _block_name(blocks))} that are never treated, where "
        f"the real one has {treated.sum():,} of {len(paths):,}"
    )
    return PlaceboDesign(smaller, smaller.observations(), own, fake, words)


def _block_name(blocks: Array) -> str:
    return "unit" if len(set(blocks)) == len(blocks) else "cluster"


def placebo_design(estimator: Estimator) -> PlaceboDesign:
    """Among the untreated units, if they are nearly the whole panel.

    Otherwise a smaller panel would overstate the errors, so the fitted effects are taken out of the
    outcomes, and the paths of treatment are shuffled over all units.
    """
    problem = estimator.problem
    if problem.panel.shape[0] * problem.panel.shape[1] > MAX_CELLS:
        raise EstimationError(f"a backtest takes at most {MAX_CELLS:,} cells")
    rows = replace(problem.rows, traits=None)
    rows = replace(rows, treatments=rows.treatments * abs(problem.step), arms=None)
    panel = problem.panel.with_observations(rows)
    panel.arm_names = []
    treatments = np.nan_to_num(panel.treatments)
    if not treatments.any():
        raise EstimationError("no cell is treated, so there is no design to imitate")
    blocks = _blocks(panel, treatments)
    paths = treatments[np.unique(blocks, return_index=True)[1]]
    untreated = ~paths.any(axis=1)
    if untreated.mean() >= _NEARLY_ALL:
        return _among_untreated(panel, blocks, paths)
    outcomes = rows.outcomes - estimator.fitted_effects()[rows.unit, rows.time]
    words = f"{_block_name(blocks)}s at random, once the fitted effects were taken out"
    return PlaceboDesign(panel, replace(rows, outcomes=outcomes), blocks, paths, words)
