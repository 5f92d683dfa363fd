# What jobs need under `--sdm conda`, at the versions of uv.lock.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - jinja2=3.1.6
  - markdown-it-py=4.2.0
  - matplotlib-base=3.11.2
  - numpy=2.4.6
  - openpyxl=3.1.5
  - pandas=3.0.6
  - pyarrow=25.0.0
  - python-calamine=0.6.1
  - scikit-learn=1.9.1
  - scipy=1.17.1
  - threadpoolctl=3.7.0
  - webencodings  # conda-forge lacks the locked version, and it moves no number
