# The target `sensitivity` judges the claims again under each of these readings of the text.
readings:
  printed_radius:
    figure: figure_2_1
    choice: the radius
    reason: Sections 2.7.1 and 2.7.3 print r = 1 for a norm, though they assume that the truth is within it.
    erratum: true
    experiments: [frobenius_radius, nuclear_radius]
  stated_rank:
    figure: figure_2_1
    choice: r as a rank
    reason: Section 2.7.3 makes each row a multiple of the first to ensure r = 1, which is true of the rank and of no norm.
    experiments: [nuclear_rank]
  slack_radius:
    figure: figure_2_1
    choice: a radius that does not bind
    reason: Theorem 2.2 has the truth inside the set, and our radius puts it on the edge. Here the radius is 100.
    experiments: [frobenius_slack, nuclear_slack]
  fewer_samples:
    figure: figure_2_1
    choice: the sample sizes
    reason: Section 2.7 gives none. These are a tenth of ours.
    experiments: [frobenius_fewer, max_fewer, nuclear_fewer]
  more_dimensions:
    figure: figure_2_1
    choice: the dimensions
    reason: Section 2.7.2 gives none. These are the next after ours.
    experiments: [max_wider]
  stopped_early:
    figure: figure_2_1
    choice: the solver
    reason: The thesis uses projected gradient descent, and does not give its number of steps.
    experiments: [nuclear_stopped]
  parameters_axis:
    figure: figure_2_1
    choice: the axis
    reason: >-
      The caption of Figure 2.1 calls p the number of parameters, of which there are p^2. Section
      2.7.4 gives its exponents for p itself.
    suggested_by_result: true
    experiments: [frobenius, max]
    options: {dimension_power: 2}
  bounded_errors:
    figure: figure_3_7_1
    choice: the errors' bound
    reason: Section 3.7.2.1 draws errors of at most 1, and does not say whether the estimator knows that.
    experiments: [imputation_bounded]
  slack_beta:
    figure: figure_3_7_1
    choice: the slack in beta
    reason: Section 3.7.2.1 gives beta = 4, and not whether the truth lies on the estimator's bound. Here that bound is 8.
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
  printed_constants:
    figure: figure_3_7_1
    choice: beta as a count
    reason: >-
      The printed constants agree if beta = 4 counts a row's non-zeros, alpha = 6 is the largest entry,
      and D has all coordinates. Then scikit-learn's own draws serve.
    experiments: [imputation_printed]
  printed_and_bounded:
    figure: figure_3_7_1
    choice: beta as a count, with errors of at most 1
    reason: The same, with an l1 radius of 24 and the errors' bound known. Both were chosen after a look at results.
    suggested_by_result: true
    experiments: [imputation_printed_bounded]
  other_factors_4_3_2:
    figure: figure_4_3_2
    choice: a second seed for the true factors
    reason: &factors The thesis's draw of the factors is not published. This is only a second seed.
    experiments: [ranks_3_5_redrawn]
  other_factors_4_6_1:
    figure: figure_4_6_1
    choice: a second seed for the true factors
    reason: *factors
    experiments: [ranks_3_3_redrawn, ranks_5_3_redrawn]
  other_factors_4_6_2:
    figure: figure_4_6_2
    choice: a second seed for the true factors
    reason: *factors
    experiments: [small_panel_redrawn, ranks_3_3_redrawn]
  other_factors_4_H_1:
    figure: figure_4_H_1
    choice: a second seed for the true factors
    reason: *factors
    experiments: [ranks_3_3_redrawn, ranks_3_5_redrawn, ranks_5_3_redrawn]

# Each has the settings of the experiment in config.yaml that it is `like`, but for those it states.
experiments:
  frobenius_radius:
    like: frobenius
    method: {constraint: frobenius, radius: 1}
    trials: &few {smoke: 4, quick: 4, thesis: 10}
  nuclear_radius:
    like: nuclear
    method: {constraint: nuclear, radius: 1}
    trials: *few
  nuclear_rank:
    like: nuclear
    method: {rank: 1}
    trials: &many {smoke: 4, quick: 40, thesis: 100}
  frobenius_slack:
    like: frobenius
    method: {radius: 100}
    trials: &reading {smoke: 4, quick: 10, thesis: 30}
  nuclear_slack:
    like: nuclear
    method: {radius: 100}
    trials: *many
  frobenius_fewer:
    like: frobenius
    data: {n: &fewer [1e3, 3e3, 1e4, 3e4, 1e5]}
    trials: *many
  max_fewer:
    like: max
    data: {n: [1e2, 3e2, 1e3, 3e3, 1e4]}
    trials: *many
  nuclear_fewer:
    like: nuclear
    data: {n: *fewer}
    trials: *many
  max_wider:
    like: max
    data: {sampler: rejection, dim: [8, 10, 12, 14]}
    trials: *reading
  nuclear_stopped:
    like: nuclear
    method: {constraint: nuclear, solver: projected-gradient, max_iterations: 100}
    trials: *reading
  imputation_bounded:
    like: imputation
    method: {alpha: 6, beta: 4, error_bound: 1}
    trials: &dear {smoke: 3, quick: 4, thesis: 25}
  imputation_slack:
    like: imputation
    method: {alpha: 6, beta: 8}
    trials: *dear
  imputation_both:
    like: imputation
    method: {alpha: 6, beta: 8, error_bound: 1}
    trials: *dear
  imputation_redrawn:
    like: imputation
    truth_seed: each
    trials: *dear
  imputation_printed:
    like: imputation
    data: {matrix: printed}
    method: {beta: null}
    trials: *dear
  imputation_printed_bounded:
    like: imputation
    data: {matrix: printed}
    method: {beta: 24, error_bound: 1}
    trials: {smoke: 3, quick: 4, thesis: 8}
  ranks_3_3_redrawn:
    like: ranks_3_3
    truth_seed: 1
    trials: &redrawn {smoke: 30, quick: 60, thesis: 200}
  ranks_3_5_redrawn:
    like: ranks_3_5
    truth_seed: 1
    trials: *redrawn
  ranks_5_3_redrawn:
    like: ranks_5_3
    truth_seed: 1
    trials: *redrawn
  small_panel_redrawn:
    like: small_panel
    truth_seed: 1
    trials: *redrawn
