# The rules plan with the package, which a bare Snakemake lacks. It is then imported from this
# checkout, and under `--sdm conda` Snakemake makes an environment with its libraries.
import shutil
import sys
from importlib.util import find_spec

if not find_spec("datarich"):
    sys.path.append(f"{workflow.basedir}/src")
    if shutil.which("conda"):

        conda: "../../envs/datarich.yaml"

    if not all(map(find_spec, ["filelock", "matplotlib", "pydantic", "webencodings"])):
        sys.exit(
            "error: datarich's libraries are not installed. Use `./run snakemake`, or "
            f"`pip install {workflow.basedir}`, or install conda and add `--sdm conda`"
        )
