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
# The target `theorems` puts the thesis's numbered results on trial.
theorems:
  - theorem_2_2
  - theorem_corollary_2_1
  - theorem_remark_2_3
  - theorem_3_1
  - theorem_proposition_3_2
  - theorem_corollary_4_1
  - theorem_corollary_4_2
  - theorem_4_3
  - theorem_proposition_4_5

# A list under `data` or `method` is an axis of the grid. Each of the `cases` adds data settings.
# `smoke` replaces settings at that scale.
experiments:
  simpson:  # Chapter 1
    study: datarich.studies.simulations.simpson
    data: {patients: 200}
    trials: {smoke: 5, quick: 20, thesis: 100}

  frobenius: &frobenius  # section 2.7.1
    study: datarich.studies.simulations.family
    data: &star
      model: star
      support: l1-ball
      sampler: rejection  # the thesis's grid would have 1e14 cells at dim 7
      dim: [2, 3, 4, 5, 6, 7]
      n: [1e4, 3e4, 1e5, 3e5, 1e6]
    method: {constraint: frobenius, radius: null}  # null is the truth's norm; 1 excludes the truth
    trials: {smoke: 12, quick: 10, thesis: 100}
    smoke: &small_family
      data: {dim: [2, 3], n: [2e3, 32e3]}

  max: &max  # section 2.7.2
    study: datarich.studies.simulations.family
    data: &banded
      model: banded
      support: box
      sampler: gaussian
      dim: [2, 3, 4, 5, 6, 7]
      n: [1e3, 3e3, 1e4, 3e4, 1e5]
    method: {constraint: max, radius: 0.5}
    trials: {smoke: 12, quick: 10, thesis: 100}
    smoke: *small_family

  nuclear: &nuclear  # section 2.7.3; dim is k1
    study: datarich.studies.simulations.family
    data: &polynomial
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

  imputation: &imputation  # section 3.7.2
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
  ranks_3_5: &ranks_3_5
    <<: *effects
    data: {units: 1000, measurements: 1000, rank_propensity: 3, rank_outcome: 5}
  ranks_5_3: &ranks_5_3
    <<: *effects
    data: {units: 1000, measurements: 1000, rank_propensity: 5, rank_outcome: 3}
  small_panel: &small_panel
    <<: *effects
    data: {units: 500, measurements: 500, rank_propensity: 3, rank_outcome: 3}
    smoke:
      data: {units: 200, measurements: 200}
  large_panel:
    <<: *effects
    data: {units: 1500, measurements: 1500, rank_propensity: 3, rank_outcome: 3}
    smoke:
      data: {units: 400, measurements: 400}

  # The other readings, whose reasons are under `readings`.
  frobenius_box:
    <<: *frobenius
    data: {<<: *star, support: box, n: &fewer [1e3, 3e3, 1e4, 3e4, 1e5]}  # as on the box of 2.7.2
    trials: &reading {smoke: 4, quick: 10, thesis: 30}
  frobenius_radius:
    <<: *frobenius
    method: {constraint: frobenius, radius: 1}
    trials: &few {smoke: 4, quick: 4, thesis: 10}
  nuclear_radius:
    <<: *nuclear
    method: {constraint: nuclear, radius: 1}
    trials: *few
  frobenius_fewer:
    <<: *frobenius
    data: {<<: *star, n: *fewer}
    trials: &many {smoke: 4, quick: 40, thesis: 100}
  max_fewer:
    <<: *max
    data: {<<: *banded, n: [1e2, 3e2, 1e3, 3e3, 1e4]}
    trials: *many
  nuclear_fewer:
    <<: *nuclear
    data: {<<: *polynomial, n: *fewer}
    trials: *many
  max_wider:
    <<: *max
    data: {<<: *banded, sampler: rejection, dim: [8, 10, 12, 14]}
    trials: *reading
  nuclear_stopped:
    <<: *nuclear
    method: {constraint: nuclear, solver: projected-gradient, max_iterations: 100}
    trials: *reading
  imputation_bounded:
    <<: *imputation
    method: {alpha: 6, beta: 4, error_bound: 1}
    trials: &dear {smoke: 3, quick: 4, thesis: 16}
  imputation_slack:
    <<: *imputation
    method: {alpha: 6, beta: 8}
    trials: *dear
  imputation_both:
    <<: *imputation
    method: {alpha: 6, beta: 8, error_bound: 1}
    trials: *dear
  imputation_redrawn:
    <<: *imputation
    truth_seed: each
    trials: *dear
  ranks_3_3_redrawn:
    <<: *effects
    truth_seed: 1
    trials: &redrawn {smoke: 30, quick: 60, thesis: 200}
  ranks_3_5_redrawn:
    <<: *ranks_3_5
    truth_seed: 1
    trials: *redrawn
  ranks_5_3_redrawn:
    <<: *ranks_5_3
    truth_seed: 1
    trials: *redrawn
  small_panel_redrawn:
    <<: *small_panel
    truth_seed: 1
    trials: *redrawn

  # The theorems.
  normality:
    study: datarich.studies.simulations.theorems.normality
    data: {n: [250, 1000, 4000]}
    trials: {smoke: 5, quick: 500, thesis: 2500}
  other_norms:
    study: datarich.studies.simulations.family
    data: {model: banded, support: box, sampler: gaussian, dim: 4, n: [1e3, 1e4, 1e5]}
    method: {constraint: [l1, spectral]}
    trials: {smoke: 3, quick: 60, thesis: 300}
  node_screening:
    study: datarich.studies.simulations.theorems.node_screening
    data: {nodes: [16, 32, 64, 128], samples_per_log_nodes: [100, 400, 1600]}
    trials: {smoke: 3, quick: 10, thesis: 50}
    smoke:
      data: {nodes: [8, 16], samples_per_log_nodes: [100, 400]}
  joint:
    study: datarich.studies.simulations.theorems.joint
    data: {n: [500, 2000, 8000, 32000], outcomes: [8, 16, 32]}
    trials: {smoke: 2, quick: 4, thesis: 20}
    smoke:
      data: {n: [250, 500], outcomes: [8, 12]}
  panel_slopes:
    study: datarich.studies.simulations.dynamic
    data: {model: [linear, logit], units: [125, 500, 2000], periods: 12}
    trials: {smoke: 3, quick: 40, thesis: 200}
    smoke:
      data: {units: [125, 250]}
  three_estimators: &robustness
    study: datarich.studies.simulations.theorems.robustness
    data: {size: &sizes [250, 500, 1000, 2000], rank: [1, 3]}
    method: {estimator: [dr, oi, ipw]}
    truth_seed: each
    trials: {smoke: 3, quick: 8, thesis: 40}
    smoke:
      data: {size: [100, 200]}
  spoiled:
    <<: *robustness
    data: {size: *sizes}
    method: {spoiled: [neither, propensity, outcomes, both]}
  carried:
    <<: *robustness
    data: {size: *sizes, alpha: 0.5}
    method: {terms: [null, 1]}
  adoption:
    study: datarich.studies.simulations.theorems.adoption
    data: {example: [single-time, different-times], before: [5, 20, 80]}
    trials: {smoke: 5, quick: 300, thesis: 1500}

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
      - {units: [500, 2000], before: [6, 10, 40]}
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
    plot: datarich.figures.histogram
    caption: >-
      Errors of the doubly robust (DR) estimate of one column's average effect, with the fitted
      Gaussian and that of Theorem 4.2. Vertical lines mark the biases of DR, of outcome
      imputation (OI) and of inverse probability weighting (IPW). Unless the option `column` names
      one, the column is that whose biases of OI and IPW are nearest their medians over columns.
  figure_4_6_1:
    experiments: [ranks_3_3, ranks_5_3]
    summary: datarich.studies.summaries.histogram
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
  theorem_2_2:
    experiments: [normality]
    summary: datarich.studies.summaries.theorems
    options:
      results:
        variance_over_theorem: {title: Variance over the theorem's, against: n, value: 1}
        third_moment: {title: Third moment, against: n, value: 0}
        fourth_cumulant: {title: Fourth cumulant, against: n, value: 0}
        error_beyond_mle: {title: Squared error beyond the MLE's, against: n}
      statements:
        theorem-2.2-variance:
          statement: The errors have the theorem's covariance.
          thesis: ratio 1
          result: variance_over_theorem
          where: {n: 4000}
          low: 0.81
          high: 1.21
        theorem-2.2-symmetry:
          statement: The errors are symmetric.
          thesis: Gaussian
          result: third_moment
          where: {n: 4000}
          low: -0.5
          high: 0.5
        theorem-2.2-tails:
          statement: The errors' tails are Gaussian.
          thesis: Gaussian
          result: fourth_cumulant
          where: {n: 4000}
          low: -1
          high: 1
        theorem-2.2-efficiency:
          statement: Screening is less efficient than the MLE.
          thesis: not efficient (section 2.8)
          result: error_beyond_mle
          where: {n: 4000}
          low: 0
    plot: datarich.figures.theorems
    caption: >-
      The screening estimator with trigonometric statistics. Its errors are whitened by the
      covariance of Theorem 2.2. The last panel is its squared error less the MLE's, over the
      Cramér-Rao bound.
  theorem_corollary_2_1:
    experiments: [other_norms]
    summary: datarich.studies.summaries.theorems
    options:
      results:
        error: {title: Frobenius error, against: n, exponent: -0.5}
      statements:
        corollary-2.1:
          statement: The error falls at the parametric rate under these norms.
          thesis: n^-0.5
          result: error
          exponent_of: n
          high: -0.45
    plot: datarich.figures.theorems
    caption: >-
      The screening estimator's error under the entry-wise l1 norm and the operator norm, on the
      model of section 2.7.2.
  theorem_remark_2_3:
    experiments: [node_screening]
    summary: datarich.studies.summaries.theorems
    options:
      results:
        worst_node_error: {title: Error of the worst node, against: samples_per_log_nodes, exponent: -0.5}
      statements:
        remark-2.3-nodes:
          statement: With samples in proportion to log p, the error does not grow with p.
          thesis: log p samples suffice
          result: worst_node_error
          exponent_of: nodes
          high: 0.05
        remark-2.3-samples:
          statement: The error falls at the parametric rate.
          thesis: n^-0.5
          result: worst_node_error
          exponent_of: samples_per_log_nodes
          high: -0.45
    plot: datarich.figures.theorems
    caption: >-
      Screening each node of an Ising graph of degree 3, from a multiple of log p samples.
  theorem_3_1:
    experiments: [joint]
    summary: datarich.studies.summaries.theorems
    options:
      results:
        interaction_error: {title: Error of Θ, against: n, exponent: -0.167}
        known_error: {title: The same with units' parameters known, against: n, exponent: -0.25}
        unit_mse: {title: MSE of a unit's parameter, against: outcomes, exponent: -1}
        outcome_mse: {title: MSE of a unit's mean outcomes, against: outcomes, exponent: -1}
      statements:
        corollary-3.1-n:
          statement: The error of Theta vanishes as n grows.
          thesis: n^-1/6 or faster
          result: interaction_error
          where: {n: [8000, 32000]}
          exponent_of: n
          high: -0.117
        theorem-3.1-known:
          statement: With the units' parameters known, the loss does find Theta.
          thesis: n^-1/4 or faster
          result: known_error
          exponent_of: n
          high: -0.2
        corollary-3.1-units:
          statement: At large n, a unit's squared error falls as 1 / p.
          thesis: 1 / p
          result: unit_mse
          where: {n: 32000}
          exponent_of: outcomes
          high: -0.9
        theorem-3.2:
          statement: At large n, the squared error of a unit's mean outcomes falls as 1 / p.
          thesis: 1 / p
          result: outcome_mse
          where: {n: 32000}
          exponent_of: outcomes
          high: -0.9
    plot: datarich.figures.theorems
    caption: >-
      Eq. 3.12 on a chain with one parameter a unit: the error of Theta in the (2, infinity) norm,
      and the mean squared errors of units' parameters and mean outcomes. The same solver is also
      run with the units' parameters known.
  theorem_proposition_3_2:
    experiments: [panel_slopes]
    summary: datarich.studies.summaries.theorems
    options:
      results:
        slope_mse: {title: MSE of the treatment's slope, against: units, exponent: -0.333}
        lag_mse: {title: MSE of the lag's slope, against: units, exponent: -0.333}
      statements:
        proposition-3.2:
          statement: The linear model's slope can be estimated at the stated rate.
          thesis: squared error n^-1/4 or faster
          result: slope_mse
          where: {model: linear}
          exponent_of: units
          high: -0.2
        proposition-3.3:
          statement: The logit's slope can be estimated at the stated rate.
          thesis: squared error n^-1/3 or faster
          result: slope_mse
          where: {model: logit}
          exponent_of: units
          high: -0.283
    plot: datarich.figures.theorems
    caption: >-
      Propositions 3.2 and 3.3 say that estimates of the slopes exist at some rate. These are the
      squared errors of ours, in Examples 3.7 and 3.9 with common slopes.
  theorem_corollary_4_1:
    experiments: [three_estimators]
    summary: datarich.studies.summaries.theorems
    options:
      results:
        error: {title: Error of a column's effect, against: size, exponent: -0.5}
        propensity_error: {title: Error of the propensities, against: size, exponent: -0.5}
        outcome_error: {title: Error of the mean outcomes, against: size, exponent: -0.5}
      statements:
        corollary-4.1-dr:
          statement: DR's error falls at the parametric rate.
          thesis: N^-0.5
          result: error
          where: {estimator: dr}
          exponent_of: size
          high: -0.45
        corollary-4.1-rivals:
          statement: OI's and IPW's errors fall at the rate of Proposition 4.4.
          thesis: N^-0.5
          result: error
          where: {estimator: [oi, ipw]}
          exponent_of: size
          high: -0.45
        proposition-4.4-one-factor:
          statement: With one factor, the propensities' error falls at the parametric rate.
          thesis: N^-0.5
          result: propensity_error
          where: {estimator: dr, rank: 1}
          exponent_of: size
          high: -0.45
        proposition-4.4-three-factors:
          statement: So it does with three, of which two are weaker than the noise at these sizes.
          thesis: N^-0.5
          result: propensity_error
          where: {estimator: dr, rank: 3}
          exponent_of: size
          high: -0.45
        proposition-4.4-outcomes:
          statement: The mean outcomes' error falls at the parametric rate.
          thesis: N^-0.5
          result: outcome_error
          where: {estimator: dr}
          exponent_of: size
          high: -0.45
    plot: datarich.figures.theorems
    caption: >-
      The three estimators' errors against N = M, and those of Cross-Fitted-SVD's completions by eq.
      4.16. Each trial draws its own factors.
  theorem_corollary_4_2:
    experiments: [spoiled]
    summary: datarich.studies.summaries.theorems
    options:
      results:
        error: {title: Error of DR, against: size, exponent: -0.5}
      statements:
        corollary-4.2-propensity:
          statement: DR is consistent with wrong propensities.
          thesis: the error vanishes
          result: error
          where: {spoiled: propensity}
          exponent_of: size
          high: 0
        corollary-4.2-outcomes:
          statement: DR is consistent with wrong mean outcomes.
          thesis: the error vanishes
          result: error
          where: {spoiled: outcomes}
          exponent_of: size
          high: 0
        theorem-4.1:
          statement: With one nuisance wrong, DR keeps the other's rate.
          thesis: N^-0.5
          result: error
          where: {spoiled: [propensity, outcomes]}
          exponent_of: size
          high: -0.45
    plot: datarich.figures.theorems
    caption: >-
      Double robustness. DR's error against N = M when the propensities are replaced by 1/2, the
      mean outcomes by 0, or both.
  theorem_4_3:
    experiments: [carried]
    summary: datarich.studies.summaries.theorems
    options:
      results:
        error: {title: Error of eq. 4.93, against: size, exponent: -0.5}
      statements:
        theorem-4.3:
          statement: With J growing as log N, the error falls at the parametric rate.
          thesis: N^-0.5
          result: error
          where: {terms: null}
          exponent_of: size
          high: -0.45
    plot: datarich.figures.theorems
    caption: >-
      The error of eq. 4.93 against N = T, with a known alpha of 0.5. Unset, the number of terms J
      grows with log N as the thesis advises.
  theorem_proposition_4_5:
    experiments: [adoption]
    summary: datarich.studies.summaries.theorems
    options:
      results:
        propensity_noise_correlation: {title: Correlation for propensities, against: before, value: 0}
        outcome_noise_correlation: {title: Correlation for mean outcomes, against: before, value: 0}
        bias: {title: Bias of DR, against: before}
        coverage: {title: Coverage of its 95% interval, against: before}
      statements:
        proposition-4.5-propensity:
          statement: Estimated propensities are independent of the noise in treatment.
          thesis: independent
          result: propensity_noise_correlation
          low: -0.02
          high: 0.02
        proposition-4.5-outcomes:
          statement: Estimated mean outcomes are independent of the noise in treatment.
          thesis: independent
          result: outcome_noise_correlation
          low: -0.02
          high: 0.02
    plot: datarich.figures.theorems
    caption: >-
      Cross-Fitted-Regression on Examples 4.1 and 4.2, against the periods before adoption. The
      proposition implies that estimates are uncorrelated with the noise in treatment. It promises
      neither of the lower panels.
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

# The target `sensitivity` judges the claims again under each of these readings of the text.
readings:
  box:
    figure: figure_2_1
    choice: the support
    reason: Section 2.7.1 has the l1 ball and the box, and does not say which its figure shows.
    experiments: [frobenius_box]
  printed_radius:
    figure: figure_2_1
    choice: the radius
    reason: The text prints r = 1, though that excludes the truth.
    experiments: [frobenius_radius, nuclear_radius]
  fewer_samples:
    figure: figure_2_1
    choice: the sample sizes
    reason: The text gives none. These are a tenth of ours.
    experiments: [frobenius_fewer, max_fewer, nuclear_fewer]
  more_dimensions:
    figure: figure_2_1
    choice: the dimensions
    reason: Section 2.7.2 gives none. These are the next after ours.
    experiments: [max_wider]
  stopped_early:
    figure: figure_2_1
    choice: the solver
    reason: The thesis uses projected gradient descent, for a number of steps that it does not give.
    experiments: [nuclear_stopped]
  bounded_errors:
    figure: figure_3_7_1
    choice: the errors' bound
    reason: Covariates lie in [-1, 1] and errors are at most 1, which a user might well know.
    experiments: [imputation_bounded]
  slack_beta:
    figure: figure_3_7_1
    choice: the slack in beta
    reason: The thesis's beta may be only a bound, with the truth well inside it.
    experiments: [imputation_slack]
  bounded_and_slack:
    figure: figure_3_7_1
    choice: the errors' bound with slack in beta
    reason: Both of the last two.
    experiments: [imputation_both]
  other_matrices:
    figure: figure_3_7_1
    choice: the true matrix
    reason: The thesis's matrix is not published. Here each trial draws its own.
    experiments: [imputation_redrawn]
  other_factors_4_3_2:
    figure: figure_4_3_2
    choice: the true factors
    reason: &factors The thesis's draw of the factors is not published.
    experiments: [ranks_3_5_redrawn]
  other_factors_4_6_1:
    figure: figure_4_6_1
    choice: the true factors
    reason: *factors
    experiments: [ranks_3_3_redrawn, ranks_5_3_redrawn]
  other_factors_4_6_2:
    figure: figure_4_6_2
    choice: the true factors
    reason: *factors
    experiments: [small_panel_redrawn, ranks_3_3_redrawn]
  other_factors_4_H_1:
    figure: figure_4_H_1
    choice: the true factors
    reason: *factors
    experiments: [ranks_3_3_redrawn, ranks_3_5_redrawn, ranks_5_3_redrawn]
  doubled_size:
    figure: figure_4_6_2
    choice: the meaning of small
    reason: The thesis sets no limit on a small size distortion. This one lets the error rate double.
    experiments: [small_panel, ranks_3_3, large_panel]
    options: {accepted: [0.9, 0.975]}
