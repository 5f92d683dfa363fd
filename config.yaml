# Override any key with `--config key=value`, or with a file given to `--configfile`.
# Section numbers are those of the thesis. It omits most grids, so these are our own.
# The theorems, the other readings of the text and the extensions are in the folder config.

scale: quick         # smoke (tiny grids), quick (the full grids, few trials) or thesis
seed: 0              # draws the noise
truth_seed: 0        # draws the true parameters: Chapter 3's matrix and Chapter 4's factors
outdir: results
batch_minutes: 2     # the most work in one batch of trials
store_samples: false # true passes samples on in files, and not through pipes; the results are the same

run: [figure_1_1, figure_2_1, figure_3_7_1, figure_4_3_2, figure_4_6_1, figure_4_6_2, figure_4_H_1]

# A list under `data` or `method` is an axis of the grid. Each of the `cases` adds data settings.
# `quick` spends its trials where they can decide a claim. `smoke` replaces settings at that scale.
experiments:
  simpson:  # Chapter 1
    study: datarich.studies.simulations.simpson
    data: {patients: 200}
    trials: {smoke: 5, quick: 20, thesis: 100}

  frobenius:  # section 2.7.1
    study: datarich.studies.simulations.family
    data:
      model: star
      support: l1-ball
      sampler: rejection  # the thesis's grid would have 1e14 cells at dim 7
      dim: [2, 3, 4, 5, 6, 7]
      n: [1e4, 3e4, 1e5, 3e5, 1e6]
    method: {constraint: frobenius, radius: null}  # null is the truth's norm; 1 excludes the truth
    trials: {smoke: 12, quick: 10, thesis: 100}
    smoke: &small_family
      data: {dim: [2, 3], n: [2e3, 32e3]}

  max:  # section 2.7.2
    study: datarich.studies.simulations.family
    data:
      model: banded
      support: box
      sampler: gaussian
      dim: [2, 3, 4, 5, 6, 7]
      n: [1e3, 3e3, 1e4, 3e4, 1e5]
    method: {constraint: max, radius: 0.5}
    trials: {smoke: 12, quick: 100, thesis: 100}
    smoke: *small_family

  nuclear:  # section 2.7.3; dim is k1
    study: datarich.studies.simulations.family
    data:
      model: polynomial
      support: l2-ball
      sampler: grid
      bins: 100
      dim: [1, 2, 3, 4, 5]
      n: [1e4, 3e4, 1e5, 3e5, 1e6]
    method: {constraint: nuclear, radius: null}
    trials: {smoke: 12, quick: 10, thesis: 100}
    smoke:
      data: {dim: [1, 2], n: [2e3, 32e3]}

  imputation:  # section 3.7.2
    study: datarich.studies.simulations.imputation
    data: {n: [2048, 4096, 8192, 16384], kappa: 0.15, row_norm: 4, sweeps: 10}
    cases:
      - {covariates: 4, dim: [16, 32, 64, 128]}
      - {covariates: 8, dim: [32, 64, 128]}
      - {covariates: 12, dim: [64, 128]}
    method: {alpha: 6, beta: 4}
    trials: {smoke: 3, quick: 3, thesis: 50}
    smoke:
      data: {n: [512, 4096]}
      cases: [{covariates: 4, dim: [16, 32]}]

  # Section 4.6 and appendix 4.H. The completions use the ranks of Proposition 4.4.
  ranks_3_3: &effects
    study: datarich.studies.simulations.effects
    data: {units: 1000, measurements: 1000, rank_propensity: 3, rank_outcome: 3}
    method: {clip: 0.05, precision: single}
    trials: {smoke: 30, quick: 150, thesis: 2500}
    smoke:
      data: {units: 300, measurements: 300}
  ranks_3_5:
    <<: *effects
    data: {units: 1000, measurements: 1000, rank_propensity: 3, rank_outcome: 5}
  ranks_5_3:
    <<: *effects
    data: {units: 1000, measurements: 1000, rank_propensity: 5, rank_outcome: 3}
  small_panel:
    <<: *effects
    data: {units: 500, measurements: 500, rank_propensity: 3, rank_outcome: 3}
    trials: &coverage {smoke: 30, quick: 24, thesis: 2500}  # A mean over columns needs few.
    smoke:
      data: {units: 200, measurements: 200}
  large_panel:
    <<: *effects
    data: {units: 1500, measurements: 1500, rank_propensity: 3, rank_outcome: 3}
    trials: *coverage
    smoke:
      data: {units: 400, measurements: 400}

figures:
  figure_1_1:
    experiments: [simpson]
    summary: datarich.studies.summaries.simpson
    plot: datarich.figures.simpson
    caption: >-
      Simpson's paradox, illustrated with simulated patients. Blood sugar rises with insulin in
      the pooled data (a), and falls with it within each type of diabetes (b).
  figure_2_1:
    experiments: [frobenius, max, nuclear]
    summary: datarich.studies.summaries.family
    plot: datarich.figures.family
    caption: >-
      Error of the screening estimator under the Frobenius (a, b), maximum (c, d) and nuclear
      (e, f) norm constraints, against the sample size and against the dimension. Lines are least
      squares fits on the log-log scale, with their exponents in the legends.
  figure_3_7_1:
    experiments: [imputation]
    summary: datarich.studies.summaries.imputation
    plot: datarich.figures.imputation
    caption: >-
      Errors of the two-stage estimator against the number of units: in the population parameter
      (top), in the worst unit's parameter (middle) and in the worst unit's measurement error
      (bottom). The dashed line is the error of leaving the covariates uncorrected. The thesis's
      matrix is not published, so this one is ours.
  figure_4_3_2:
    experiments: [ranks_3_5]
    summary: datarich.studies.summaries.histogram
    # Of the first 300 columns, that whose biases of OI and IPW at full scale are nearest their medians.
    options: {column: {ranks_3_5: 254}}
    plot: datarich.figures.histogram
    caption: >-
      Errors of the doubly robust (DR) estimate of one column's average effect, with the fitted
      Gaussian and that of Theorem 4.2. Vertical lines mark the biases of DR, of outcome
      imputation (OI) and of inverse probability weighting (IPW). The column is a typical one: at
      full scale, its biases of OI and IPW are near their medians over columns.
  figure_4_6_1:
    experiments: [ranks_3_3, ranks_5_3]
    summary: datarich.studies.summaries.histogram
    options: {column: {ranks_3_3: 34, ranks_5_3: 132}}
    plot: datarich.figures.histogram
    caption: >-
      Errors of the doubly robust estimate of one column's average effect, as in Figure 4.3.2,
      for two other pairs of ranks.
  figure_4_6_2:
    experiments: [small_panel, ranks_3_3, large_panel]
    summary: datarich.studies.summaries.coverage
    plot: datarich.figures.coverage
    caption: >-
      Coverage of each column's 95% interval, with the estimated and with the true variance, for
      three panel sizes. The last panel gives the mean and standard deviation over columns.
  figure_4_H_1:
    experiments: [ranks_3_3, ranks_3_5, ranks_5_3]
    summary: datarich.studies.summaries.comparison
    options: {columns: 50}
    plot: datarich.figures.comparison
    caption: >-
      Absolute bias and standard deviation of the three estimators in the first columns, for three
      pairs of ranks.
