# The target `sensitivity` judges the claims again under each of these readings of the text.
readings:
  printed_radius:
    figure: figure_2_1
    choice: the radius
    reason: Sections 2.7.1 and 2.7.3 print r = 1, though that excludes the truth.
    experiments: [frobenius_radius, nuclear_radius]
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
  frobenius_fewer:
    like: frobenius
    data: {n: &fewer [1e3, 3e3, 1e4, 3e4, 1e5]}
    trials: &many {smoke: 4, quick: 40, thesis: 100}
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
    trials: &reading {smoke: 4, quick: 10, thesis: 30}
  nuclear_stopped:
    like: nuclear
    method: {constraint: nuclear, solver: projected-gradient, max_iterations: 100}
    trials: *reading
  imputation_bounded:
    like: imputation
    method: {alpha: 6, beta: 4, error_bound: 1}
    trials: &dear {smoke: 3, quick: 4, thesis: 8}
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
