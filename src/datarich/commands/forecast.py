"""The time, memory and disk that a run's jobs are expected to take, in words."""

from datarich.studies.engine.plan import Step

_JOB_SECONDS = 1.5  # to start Python, and for a table or a figure
_COPIES = 3  # of a trial's results: in its batch, in the collected table, and published
_FILE_BYTES = 2e4  # a job's log, its records and its share of the folders


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _size(count: float) -> str:
    return f"{max(count / 1e6, 1):.0f} MB" if count < 1e9 else f"{count / 1e9:.1f} GB"


def forecast(jobs: list[Step]) -> str:
    """From the step of each job. A batch's step stands for two jobs, and its work counts once."""
    steps = {step.name: step for step in jobs}.values()
    seconds = _JOB_SECONDS * len(jobs) + sum(step.seconds for step in steps)
    memory = max((step.peak_bytes for step in steps), default=0)
    disk = _FILE_BYTES * len(jobs) + _COPIES * sum(step.disk_bytes for step in steps)
    bound = "at most" if any(step.name.startswith("plan_round/") for step in steps) else "about"
    text = (
        f"Expect {bound} {_duration(seconds)} of CPU time, about {_size(memory)} of memory for "
        f"the largest job, and {_size(disk)} of disk."
    )
    guessed = sorted({step.name.split("/")[1] for step in steps if step.guessed})
    if guessed:
        text += f" That is a guess: not every method of {', '.join(guessed)} could be timed."
    return text
