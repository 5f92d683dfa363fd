# Override any key with `--config key=value`, or with a file given to `--configfile`.
# Section numbers are those of the thesis. It omits most grids, so these are our own.

scale: quick         # smoke (tiny grids), quick (the full grids, few trials) or thesis
seed: 0              # draws the noise
truth_seed: 0        # draws the true parameters: Chapter 3's matrix and Chapter 4's factors
outdir: results
batch_minutes: 2     # the most work in one batch of a cell's trials
store_samples: true  # false draws samples in the job that estimates; the results are the same

run: [figure_1_1, figure_2_1, figure_3_7_1, figure_4_3_2, figure_4_6_1, figure_4_6_2, figure_4_H_1]
# The target `extensions` measures the library's default estimators, which are not the thesis's.
extensions:
  - default_family
  - default_graph
  - default_counterfactuals
  - default_outcomes
  - default_dynamic
  - default_assumptions
  - default_switching
  - default_over_time
  - default_staggered
  - default_lagged

# A list under `data` or `method` is an axis of the grid. Each of the `cases` adds data settings.
# `smoke` replaces settings at that scale.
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
    trials: {smoke: 12, quick: 10, thesis: 100}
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
    trials: {smoke: 3, quick: 4, thesis: 50}
    smoke:
      data: {n: [512, 4096]}
      cases: [{covariates: 4, dim: [16, 32]}]

  # Section 4.6 and appendix 4.H. The completions use the ranks of Proposition 4.4.
  ranks_3_3: &effects
    study: datarich.studies.simulations.effects
    data: {units: 1000, measurements: 1000, rank_propensity: 3, rank_outcome: 3}
    method: {clip: 0.05, precision: single}
    trials: {smoke: 30, quick: 100, thesis: 2500}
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
    smoke:
      data: {units: 200, measurements: 200}
  large_panel:
    <<: *effects
    data: {units: 1500, measurements: 1500, rank_propensity: 3, rank_outcome: 3}
    smoke:
      data: {units: 400, measurements: 400}

  # The extensions.
  switching:
    study: datarich.studies.simulations.switching
    cases:
      - {design: thesis, units: 500, measurements: 500, level: [0, 100]}
      - {design: thesis, units: 200, measurements: 100}
      - {design: thesis, units: 2000, measurements: 60}
      - {design: strong, units: 500, measurements: 500}
      - {design: strong, units: 200, measurements: 100}
      - {design: strong, units: 2000, measurements: 60}
      - {design: strong, units: 300, measurements: 200, outcome: [heavy-tailed, binary]}
      - {design: strong, units: 300, measurements: 200, missing: 0.1}
      - {design: strong, units: 300, measurements: 200, serial: 0.6}
      - {design: strong, units: 300, measurements: 200, confounded: false}
      - {design: strong, units: 300, measurements: 200, rank: 10}
    trials: &extension_trials {smoke: 8, quick: 20, thesis: 200}
    smoke:
      cases: [{design: strong, units: 200, measurements: 100}]
  single_units:
    study: datarich.studies.simulations.switching
    data: {design: [thesis, strong], units: 500, measurements: 500}
    method: {by_unit: true}
    trials: {smoke: 4, quick: 5, thesis: 50}
    smoke:
      data: {design: strong, units: 150, measurements: 150}
  over_time:
    study: datarich.studies.simulations.over_time
    cases:
      - {design: [spells, carry-over, lagged-outcome, feedback, random-walk, counts, binary, rare]}
      - {design: one-factor, units: 2000, periods: 8}
      - {design: persistent, periods: 10}
      - {design: [unequal-units, growing, counts-in-spells, feedback-in-spells]}
      - {design: [novelty, late, mismeasured, heavy-gaps]}
      - {design: widening, units: 1000, periods: 10}
    trials: {smoke: 4, quick: 10, thesis: 200}
    smoke:
      cases: [{design: [carry-over, rare], units: 100, periods: 20}]
  staggered:
    study: datarich.studies.simulations.staggered
    cases:
      - {units: [500, 2000], before: [10, 40]}
      - {units: 500, before: 10, serial: 0.6}
      - {units: 500, before: 10, absent: 0.15}
    trials: *extension_trials
    smoke:
      cases: [{units: 500, before: 10}]
  staggered_rivals:
    study: datarich.studies.simulations.staggered
    data: {units: 500, before: [10, 40]}
    method: {estimator: [cross-fitted-regression, parallel-trends]}
    trials: *extension_trials
    smoke:
      data: {before: 10}
      method: {estimator: parallel-trends}
  lagged:
    study: datarich.studies.simulations.lagged
    data: {units: 500, alpha_control: 0.3}
    cases:
      - {periods: [300, 30], alpha_treated: 0.6}
      - {periods: 30, alpha_treated: 0.75}  # near the limit of memory for so few periods
      - {periods: 40, alpha_treated: 0.3, serial: 0.5}
    trials: *extension_trials
    smoke:
      cases: [{periods: 60, alpha_treated: 0.6}]
  efficiency:
    study: datarich.studies.simulations.efficiency
    cases: &families
      - {model: banded, dim: 7, strength: [1, 2, 4, 8]}
      - {model: star, dim: 7}
      - {model: polynomial, dim: 5}
    method: {estimator: [default, score-matching, screening]}
    trials: {smoke: 6, quick: 10, thesis: 200}
    smoke: &small_efficiency
      cases: [{model: banded, dim: 3}]
  efficiency_slow:
    study: datarich.studies.simulations.efficiency
    cases: *families
    method: {estimator: pseudo-likelihood}
    trials: {smoke: 4, quick: 4, thesis: 20}
    smoke: *small_efficiency
  ising:
    study: datarich.studies.simulations.ising
    data: {nodes: [16, 64, 256], samples_per_log_nodes: [50, 100, 150, 200, 300], coupling: 0.4}
    trials: {smoke: 3, quick: 4, thesis: 20}
    smoke:
      data: {nodes: 16, samples_per_log_nodes: [50, 300]}
  counterfactuals:
    study: datarich.studies.simulations.counterfactuals
    data: &chains {n: 16000, outcomes: [16, 32, 64], k: [1, 3]}
    trials: {smoke: 4, quick: 4, thesis: 10}
    smoke: &small_chains
      data: {n: 500, outcomes: [8, 12], k: 1}
  counterfactual_rivals:
    study: datarich.studies.simulations.counterfactuals
    data: *chains
    method: {estimator: [joint, pooled]}
    trials: {smoke: 2, quick: 2, thesis: 3}
    smoke: *small_chains
  counterfactual_units:
    study: datarich.studies.simulations.counterfactuals
    data: {n: [1000, 4000, 16000, 64000], outcomes: 16, k: 1}
    method: {estimator: [conditional, joint, pooled]}
    trials: {smoke: 2, quick: 2, thesis: 4}
    smoke:
      data: {n: [300, 600], outcomes: 8}
      method: {estimator: conditional}
  counterfactual_outcomes:
    study: datarich.studies.simulations.counterfactuals
    data: {n: 16000, outcomes: 32}
    cases:
      - {design: [network, binary, mixed, unbounded, third-order], k: 1}
      - {design: binary, k: 3}
      - {design: sparse-basis, k: 10}
    trials: {smoke: 4, quick: 4, thesis: 5}
    smoke:
      data: {n: 500, outcomes: 8}
      cases: [{design: unbounded, k: 1}]
  assumptions:
    study: datarich.studies.simulations.assumptions
    data:
      design: [static, persistent, logit, feedback, unit-slopes, unit-trends, counts, drift,
        slopes-follow-dose, adoption, serial-errors, noisy-outcome, logit-feedback]
    method: {model: [dynamic, simultaneous]}
    trials: {smoke: 3, quick: 5, thesis: 200}
    smoke:
      data: {design: [feedback, unit-trends]}
  further_assumptions:
    study: datarich.studies.simulations.assumptions
    data:
      design: [persistent-trends, factor, two-lags-feedback, on-off-feedback, slopes-feedback-gaps,
        persistent-drift]
    trials: {smoke: 3, quick: 5, thesis: 200}
    smoke:
      data: {design: slopes-feedback-gaps}
  dynamic:
    study: datarich.studies.simulations.dynamic
    cases:
      - {model: linear, periods: 8, lag: 0.5, slope_spread: [0, 0.5]}
      - {model: logit, periods: [16, 8], lag: 1}
    trials: {smoke: 4, quick: 20, thesis: 300}
    smoke:
      cases: [{model: [linear, logit], units: 300, periods: 8}]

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
      (bottom). The dashed line is the error of leaving the covariates uncorrected.
  figure_4_3_2:
    experiments: [ranks_3_5]
    summary: datarich.studies.summaries.histogram
    options: {column: 1}
    plot: datarich.figures.histogram
    caption: >-
      Errors of the doubly robust (DR) estimate of one column's average effect, with the fitted
      Gaussian and that of Theorem 4.2. Vertical lines mark the biases of DR, of outcome
      imputation (OI) and of inverse probability weighting (IPW).
  figure_4_6_1:
    experiments: [ranks_3_3, ranks_5_3]
    summary: datarich.studies.summaries.histogram
    options: {column: 1}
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
  default_switching:
    experiments: [switching, single_units]
    summary: datarich.studies.summaries.defaults
    options:
      targets:  # the least and the greatest acceptable value
        ate_coverage: &nominal [0.92, 0.98]
        ate_rmse: [null, 1.25]
        ate_band: *nominal
        overall_coverage: [0.9, null]
        att_coverage: *nominal
        att_band: *nominal
        overall_att_coverage: [0.9, null]
        unit_coverage: *nominal
    plot: datarich.figures.defaults
    caption: Coverage and error of the default estimator where treatment switches on and off.
  default_over_time:
    experiments: [over_time]
    summary: datarich.studies.summaries.defaults
    options:
      targets:
        overall_coverage: *nominal
        overall_att_coverage: *nominal
        by_lag_coverage: *nominal
        sustained_coverage: *nominal
        overall_right: [0.9, null]
        overall_refused: [null, 0.05]
        overall_wrong: [null, 0.02]
        ate_coverage: *nominal
    plot: datarich.figures.defaults
    caption: >-
      The default estimator where treatment comes in spells, effects carry over, or treatment
      follows earlier outcomes.
  default_staggered:
    experiments: [staggered, staggered_rivals]
    summary: datarich.studies.summaries.defaults
    options:
      targets:
        overall_coverage: *nominal
        period_coverage: *nominal
        event_coverage: *nominal
        period_ate_coverage: *nominal
        overall_se: &tight [null, 1.2]
        leads_coverage: *nominal
        pretrends_alarm: [null, 0.08]
        unit_coverage: *nominal
    plot: datarich.figures.defaults
    caption: >-
      Coverage of the default estimator under staggered adoption where parallel trends fails,
      beside Cross-Fitted-Regression and difference-in-differences.
  default_lagged:
    experiments: [lagged]
    summary: datarich.studies.summaries.defaults
    options:
      targets:
        always_coverage: *nominal
        always_se: *tight
        mixed_coverage: *nominal
        alpha_coverage: *nominal
    plot: datarich.figures.defaults
    caption: Coverage of the effects of treatment sequences, with the carry-over estimated.
  default_family:
    experiments: [efficiency, efficiency_slow]
    summary: datarich.studies.summaries.defaults
    options:
      targets:
        theta_efficiency: [null, 1.15]
        theta_coverage: [0.93, 0.97]
    plot: datarich.figures.defaults
    caption: >-
      Error and coverage of the default estimator of a family, beside score matching, screening and
      pseudo-likelihood, on the models of section 2.7 with no constraint.
  default_graph:
    experiments: [ising]
    summary: datarich.studies.summaries.sweep
    plot: datarich.figures.sweep
    caption: Recovery of Ising graphs of degree 3, against the samples over the log of the nodes.
  default_counterfactuals:
    experiments: [counterfactuals, counterfactual_rivals, counterfactual_units]
    summary: datarich.studies.summaries.counterfactuals
    plot: datarich.figures.recovery
    caption: >-
      The default estimator of unit-level counterfactuals, beside eq. 3.12 and a fit that pools the
      units, with the pattern of Theta unknown. Panel (d) is the rate of Corollary 3.1.
  default_outcomes:
    experiments: [counterfactuals, counterfactual_outcomes]
    summary: datarich.studies.summaries.defaults
    options:
      targets:
        effect_ratio: [0.9, 1.1]
        counterfactual_rmse: [null, 1.15]  # over that with the true Theta
        cell_coverage: [0.9, 0.98]
    plot: datarich.figures.defaults
    caption: The default estimator of unit-level counterfactuals, for each kind of outcome and model.
  default_assumptions:
    experiments: [assumptions, further_assumptions]
    summary: datarich.studies.summaries.defaults
    options:
      targets:
        average_refused: [null, null]
        average_wrong: [null, 0.1]
        average_coverage: [0.9, null]
        unit_coverage: [0.9, null]
        average_right: [null, null]
        average_bias: [-0.1, 0.1]
    plot: datarich.figures.defaults
    caption: >-
      Chapter 3's two models with no options, on 300 units by 10 periods that break each assumption
      in turn. An answer is confidently wrong if it is off by a quarter and its interval misses.
  default_dynamic:
    experiments: [dynamic]
    summary: datarich.studies.summaries.defaults
    options:
      targets:
        slope_bias: &unbiased [-0.02, 0.02]
        lag_bias: *unbiased
        slope_coverage: *nominal
        lag_coverage: *nominal
    plot: datarich.figures.defaults
    caption: Bias and coverage of the dynamic panel models with unit effects.
