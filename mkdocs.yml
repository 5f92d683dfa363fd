# `./run --group docs mkdocs build` writes the manual to site/. It needs no network.
site_name: datarich
strict: true
exclude_docs: "*.py"
hooks: [docs/equations.py]
validation:
  anchors: warn
  omitted_files: warn
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
markdown_extensions:
  - sane_lists
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
            merge_init_into_class: true
            docstring_options: {warnings: false}
            filters:  # These serve the estimators.
              - "!^_"
              - "!^(observations|of_table|require_.*|rows|subset|with_observations)$"
nav:
  - index.md
  - findings.md
  - Walk-throughs:
      - reproducing.md
      - changing.md
      - sweeps.md
      - clusters.md
      - study.md
  - Your own data:
      - effects.md
      - backtest.md
      - counterfactuals.md
      - family.md
      - input.md
      - comparing.md
  - The replication:
      - verdicts.md
      - theorem.md
      - departures.md
      - artifact.md
  - Methods:
      - methods.md
      - methods/staggered.md
      - methods/switching.md
      - methods/doses.md
      - methods/ratios.md
      - methods/published.md
      - methods/paper.md
      - methods/lagged.md
      - methods/dynamic.md
      - methods/simultaneous.md
      - methods/covariates.md
      - methods/family.md
      - methods/intervals.md
  - Evidence:
      - coverage.md
      - methods/ablation.md
      - benchmarks.md
  - Reference:
      - terms.md
      - pipeline.md
      - api.md
      - architecture.md
