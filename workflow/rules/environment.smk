# The rules plan with the package, which a bare Snakemake lacks. It is then imported from this
# checkout, and under `--sdm conda` Snakemake adds its libraries to its own process.
import importlib.util
import os
import shutil
import sys

if not importlib.util.find_spec("datarich"):
    sys.path.append(f"{workflow.basedir}/src")
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, [os.getenv("PYTHONPATH"), sys.path[-1]])
    )
    if shutil.which("conda"):

        conda: "../../envs/datarich.yaml"

    if not all(
        map(importlib.util.find_spec, ["filelock", "matplotlib", "pydantic", "webencodings"])
    ):
        sys.exit(
            "error: datarich's libraries are not installed. Use `./run snakemake`, or "
            f"`pip install {workflow.basedir}`, or install conda and add `--sdm conda`"
        )
