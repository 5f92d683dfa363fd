"""Copy keyed files to their stable names."""

import shutil
from functools import partial

from datarich.data.io.folder import Folder
from datarich.studies.engine.job import arguments, plain_errors
from datarich.studies.engine.plan import COMMAND, read_steps

args = arguments()
with plain_errors():
    (step,) = read_steps(args.outdir, [args.step])
    writers = {name: partial(shutil.copyfile, args.outdir / s) for name, s in step.copies.items()}
    Folder(args.outdir, COMMAND).write(writers, step.copies)
