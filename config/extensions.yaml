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
  - unbounded_families
  - population_quantiles

experiments:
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
    trials: &extension_trials {smoke: 8, quick: 20, thesis: 100}
    smoke:
      cases: [{design: strong, units: 200, measurements: 100}]
  single_units:
    study: datarich.studies.simulations.switching
    data: {design: [thesis, strong], units: 500, measurements: 500}
    method: {by_unit: true}
    trials: {smoke: 4, quick: 5, thesis: 25}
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
    trials: {smoke: 4, quick: 10, thesis: 100}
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
  unbounded:
    study: datarich.studies.simulations.unbounded
    data: {model: [gaussian, half-line, double-well], n: [300, 3000, 30000]}
    trials: {smoke: 4, quick: 20, thesis: 200}
    smoke:
      data: {n: [300, 1000]}
  quantiles:
    study: datarich.studies.simulations.quantiles
    data: {model: [simultaneous, dynamic], n: [500, 2000, 8000]}
    trials: {smoke: 3, quick: 10, thesis: 100}
    smoke:
      data: {model: dynamic, n: [200, 400]}
  efficiency:
    study: datarich.studies.simulations.efficiency
    cases: &families
      - {model: banded, dim: 7, strength: [1, 2, 4, 8]}
      - {model: star, dim: 7}
      - {model: polynomial, dim: 5}
    method: {estimator: [default, score-matching, screening]}
    trials: {smoke: 6, quick: 10, thesis: 100}
    smoke: &small_efficiency
      cases: [{model: banded, dim: 3}]
  efficiency_slow:
    study: datarich.studies.simulations.efficiency
    cases: *families
    method: {estimator: pseudo-likelihood}
    trials: {smoke: 4, quick: 4, thesis: 10}
    smoke: *small_efficiency
  ising:
    study: datarich.studies.simulations.ising
    data: {nodes: [16, 64, 256], samples_per_log_nodes: [50, 100, 150, 200, 300], coupling: 0.4}
    trials: {smoke: 3, quick: 4, thesis: 10}
    smoke:
      data: {nodes: 16, samples_per_log_nodes: [50, 300]}
  counterfactuals:
    study: datarich.studies.simulations.counterfactuals
    data: &chains {n: 16000, outcomes: [16, 32, 64], k: [1, 3]}
    trials: {smoke: 4, quick: 4, thesis: 4}
    smoke: &small_chains
      data: {n: 500, outcomes: [8, 12], k: 1}
  counterfactual_rivals:
    study: datarich.studies.simulations.counterfactuals
    data: *chains
    method: {estimator: [joint, pooled]}
    trials: {smoke: 2, quick: 2, thesis: 2}
    smoke: *small_chains
  counterfactual_units:
    study: datarich.studies.simulations.counterfactuals
    data: {n: [1000, 4000, 16000, 64000], outcomes: 16, k: 1}
    method: {estimator: [conditional, joint, pooled]}
    trials: {smoke: 2, quick: 2, thesis: 2}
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
    trials: {smoke: 4, quick: 4, thesis: 4}
    smoke:
      data: {n: 500, outcomes: 8}
      cases: [{design: unbounded, k: 1}]
  assumptions:
    study: datarich.studies.simulations.assumptions
    data:
      design: [static, persistent, logit, feedback, unit-slopes, unit-trends, counts, drift,
        slopes-follow-dose, adoption, serial-errors, noisy-outcome, logit-feedback]
    method: {model: [dynamic, simultaneous]}
    trials: {smoke: 3, quick: 5, thesis: 100}
    smoke:
      data: {design: [feedback, unit-trends]}
  further_assumptions:
    study: datarich.studies.simulations.assumptions
    data:
      design: [persistent-trends, factor, two-lags-feedback, on-off-feedback, slopes-feedback-gaps,
        persistent-drift]
    trials: {smoke: 3, quick: 5, thesis: 100}
    smoke:
      data: {design: slopes-feedback-gaps}
  dynamic:
    study: datarich.studies.simulations.dynamic
    cases:
      - {model: linear, periods: 8, lag: 0.5, slope_spread: [0, 0.5]}
      - {model: logit, periods: [16, 8], lag: 1}
    trials: {smoke: 4, quick: 20, thesis: 100}
    smoke:
      cases: [{model: [linear, logit], units: 300, periods: 8}]

figures:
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
  unbounded_families:
    experiments: [unbounded]
    summary: datarich.studies.summaries.theorems
    options: &error_and_coverage
      results:
        error: {title: Error, against: n, exponent: -0.5}
        coverage: {title: Coverage of 95% intervals, against: n, value: 0.95}
    plot: datarich.figures.theorems
    caption: Score matching for three families with infinite limits, which section 2.8 leaves to future work.
  population_quantiles:
    experiments: [quantiles]
    summary: datarich.studies.summaries.theorems
    options: *error_and_coverage
    plot: datarich.figures.theorems
    caption: Five quantiles of the population's outcome under a plan, which section 3.9 leaves to future work.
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
