"""What every job of the pipeline does besides its work: plain errors, and a record of its use."""

import json
import platform
import resource
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from datarich.core.errors import DatarichError
from datarich.data.atomic import write_text
from datarich.studies.engine import keys
from datarich.studies.engine.cell import Cell

# Besides a study's own, the code that can change its numbers.
TRIAL_CODE = ("datarich.studies.engine.cell", "datarich.studies.engine.batches")


def usage_path(output: str | Path) -> Path:
    return Path(f"{output}.usage.json")


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()


@contextmanager
def job(output: str | Path) -> Iterator[Callable[[], None]]:
    """Run a job's body. Call the function that it yields once all imports are done."""
    ready = [time.process_time()]
    try:
        yield lambda: ready.append(time.process_time())
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        usage = {
            "cpu_seconds": time.process_time(),
            "startup_seconds": ready[-1],
            "peak_memory_mb": peak / (2**20 if sys.platform == "darwin" else 2**10),
            "processor": _processor(),
        }
        write_text(usage_path(output), json.dumps(usage))
    except (DatarichError, OSError) as error:
        sys.exit(f"error while making {output}: {error}")


def load_cell(specification: str) -> Cell:
    """The cell that a job's command line describes, with its study imported."""
    fields = json.loads(specification)
    keys.import_checked(fields["study"], fields.pop("source"), *TRIAL_CODE, skip=keys.PRESENTATION)
    return Cell(**fields)
