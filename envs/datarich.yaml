# What jobs, and a bare Snakemake's planning, need under `--sdm conda`, at the versions of uv.lock.
# Python is not listed, since Snakemake adds its own version for the planning.
channels:
  - conda-forge
dependencies:
  - filelock
  - jinja2=3.1.6
  - markdown-it-py=4.2.0
  - matplotlib-base=3.11.2
  - numpy=2.4.6
  - openpyxl=3.1.5
  - pip
  - pip: [python-calamine==0.12.0]  # conda-forge lacks this version
  - pandas=3.0.6
  - pyarrow=25.0.0
  - pydantic>=2.8
  - pyyaml
  - scikit-learn=1.9.1
  - scipy=1.17.1
  - threadpoolctl=3.7.0
  - webencodings  # conda-forge lacks the locked version, and it moves no number
