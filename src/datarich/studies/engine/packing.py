"""How much work goes in one job, and which small batches share one."""

from collections.abc import Iterator
from dataclasses import dataclass

from datarich.core.hashes import digest
from datarich.studies.engine.plan import Step, batch_trials

_SHORTEST_JOB = 20.0  # seconds. Starting Python and its libraries takes about one.
_JOBS_A_CORE = 2  # so that cores end together, though costs are rough
_MOST_JOBS = 500  # of an experiment, as long as none takes more than the longest
_LONGEST_JOB = 3600.0
_BATCH_SECONDS = 0.01  # to set a cell up and write its file


def job_seconds(total: float, batch_minutes: float, cores: int) -> float:
    """The work in one job, of an experiment with `total` seconds left."""
    most = max(60 * batch_minutes, min(total / _MOST_JOBS, _LONGEST_JOB))
    return min(most, max(_SHORTEST_JOB, total / (_JOBS_A_CORE * cores)))


@dataclass(frozen=True)
class Batch:
    cell: Step
    output: str

    @property
    def seconds(self) -> float:
        return _BATCH_SECONDS + self.cell.seconds * len(batch_trials(self.output))


def _pack(batches: list[Batch]) -> Step:
    """Its output only marks that it ran. Each batch gets the file that it would have had alone."""
    first = batches[0].cell
    outputs = {batch.output: batch.cell.name for batch in batches}
    name = f"packs/{first.settings['cell']['experiment']}-{digest(outputs)[:12]}"
    return Step(
        name,
        [f"cache/{name}.done"],
        {"batches": outputs},
        first.key,
        seconds=sum(batch.seconds for batch in batches),
        memory_bytes=max(batch.cell.memory_bytes for batch in batches),
        disk_bytes=sum(b.cell.disk_bytes * len(batch_trials(b.output)) for b in batches),
    )


def packs(batches: list[Batch], seconds: float) -> Iterator[Step]:
    """Steps that run the batches of under half a job's `seconds`.

    A pack holds only cells of one key, since what a job loads is recorded under its key.
    """
    by_key: dict[str, list[Batch]] = {}
    for batch in batches:
        if batch.seconds < seconds / 2:
            by_key.setdefault(batch.cell.key, []).append(batch)
    for small in by_key.values():
        held: list[Batch] = []
        work = 0.0
        for batch in small:
            if work + batch.seconds > seconds:
                yield _pack(held)
                held = []
                work = 0.0
            held.append(batch)
            work += batch.seconds
        yield _pack(held)
