"""The batches that an experiment needs next, given those that are finished."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from datarich.core.hashes import digest
from datarich.studies.engine import batching
from datarich.studies.engine.batches import Part
from datarich.studies.engine.costs import costs
from datarich.studies.engine.finished import Finished
from datarich.studies.engine.goals import wanted
from datarich.studies.engine.plan import Step
from datarich.studies.engine.protocol import Cost

RESULTS = "cache/results"  # where the rule `estimate` writes, in a folder for each experiment


@dataclass(frozen=True)
class Keyed:
    """A cell with all of its trials, the key of its code, and the hashes of its data files."""

    part: Part
    key: str
    files: dict[str, str]


@dataclass(frozen=True)
class Sizes:
    """What the batches' sizes follow from, beside the costs. `batch` is a count of trials."""

    batch: int | None
    batch_minutes: float
    store_samples: bool
    cores: int


@dataclass(frozen=True)
class Dealer:
    """`key` is that of the experiment's table. `cells` and `priced` are by identity."""

    name: str
    key: str
    cells: dict[str, Keyed]
    goal: dict[str, Any] | None
    sizes: Sizes
    priced: dict[str, Cost] = field(default_factory=dict)

    def stored(self) -> dict[str, Any]:
        """For the job that plans the next round."""
        cells = [[cell.part.stored(), cell.key, cell.files] for cell in self.cells.values()]
        priced = {identity: vars(cost) for identity, cost in self.priced.items()}
        return vars(self) | {"cells": cells, "sizes": vars(self.sizes), "priced": priced}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> "Dealer":
        cells = {p["identity"]: Keyed(Part.restored(p), *rest) for p, *rest in stored["cells"]}
        priced = {identity: Cost(**cost) for identity, cost in stored["priced"].items()}
        sizes = Sizes(**stored["sizes"])
        return cls(stored["name"], stored["key"], cells, stored["goal"], sizes, priced)

    def _step(self, batch: str, parts: list[Part], **needs: Any) -> Step:
        cells = [self.cells[part.identity] for part in parts]
        files = {name: found for cell in cells for name, found in cell.files.items()}
        settings = {"parts": [part.stored() for part in parts]}
        return Step(f"estimate/{self.name}/{batch}", cells[0].key, settings, files=files, **needs)

    def _finished_step(self, batch: str, parts: list[Part], contents: Mapping[str, Any]) -> Step:
        """In the order that its samples had, in case they were kept."""
        order = {(identity, start): n for n, (identity, start, _) in enumerate(contents["parts"])}
        parts = sorted(parts, key=lambda part: order[part.identity, part.trials.start])
        return self._step(batch, parts, **contents["needs"])

    def _needs(self, parts: list[Part]) -> dict[str, Any]:
        pairs = [(part, self.priced[part.identity]) for part in parts]
        in_python = [c.startup_seconds for part, c in pairs if "command" not in part.cell.entry]
        seconds = sum(batching.part_seconds(*pair) for pair in pairs) + max(in_python, default=0)
        return {
            "seconds": seconds,
            "memory_bytes": max(cost.memory_bytes for _, cost in pairs),
            "disk_bytes": sum(len(part.trials) * cost.result_bytes for part, cost in pairs),
            "guessed": any(cost.guessed for _, cost in pairs),
        }

    def _new_step(self, number: int, parts: list[Part]) -> Step:
        batch = f"{number:03d}-{digest([(part.identity, str(part.trials)) for part in parts])[:8]}"
        return self._step(batch, parts, **self._needs(parts))

    def _deal(self, parts: list[Part]) -> Iterator[list[Part]]:
        """A batch holds cells of one key, since what a job loads is recorded under its key."""
        sizes = self.sizes
        if sizes.batch:
            yield from batching.of_size(parts, sizes.batch)
            return
        total = sum(batching.part_seconds(part, self.priced[part.identity]) for part in parts)
        seconds = batching.job_seconds(total, sizes.batch_minutes, sizes.cores)
        by_key = defaultdict(list)
        for part in parts:
            by_key[self.cells[part.identity].key].append(part)
        for some in by_key.values():
            yield from batching.of_equal_work(
                some, self.priced, seconds, stored=sizes.store_samples
            )

    def _later_rounds(self, batches: list[Step], rest: list[Part]) -> Step:
        """The step that plans them. Its needs, for the forecast, are those of the `rest`."""
        names = [step.name for step in batches]
        name = f"plan_round/{self.name}/{digest(self.key, names, vars(self.sizes))[:12]}"
        return Step(name, self.key, self.stored(), names, **self._needs(rest))

    def steps(self, outdir: Path, *, finished_only: bool = False) -> tuple[list[Step], Step | None]:
        """The batches, finished and new, and the step that plans any further round."""
        finished = Finished(sorted((outdir / RESULTS / self.name).glob("[0-9]*.npz")))
        parts: dict[str | None, list[Part]] = defaultdict(list)
        rest = []
        for identity, cell in self.cells.items():
            count, is_last = wanted(cell.part, finished, self.goal)
            if finished_only and not is_last:
                count = len(cell.part.trials)
            for trials, holder in batching.cover(count, finished.holders[identity]):
                parts[holder].append(replace(cell.part, trials=trials))
            rest += [] if is_last else [replace(cell.part, trials=cell.part.trials[count:])]
        lacking = parts.pop(None, [])
        contents = finished.contents
        steps = [self._finished_step(b, parts[b], contents[b]) for b in contents if b in parts]
        if finished_only:
            return steps, None
        unpriced = {p.identity: p.cell for p in lacking if p.identity not in self.priced}
        self.priced.update(zip(unpriced, costs(list(unpriced.values())), strict=True))
        first = max((int(batch.partition("-")[0]) + 1 for batch in contents), default=0)
        steps += [self._new_step(n, batch) for n, batch in enumerate(self._deal(lacking), first)]
        return steps, self._later_rounds(steps, rest) if rest else None
