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

# Each has the settings of the experiment in config.yaml that it is `like`, but for those it states.
experiments:
  frobenius_box:
    like: frobenius
    data: {support: box, n: &fewer [1e3, 3e3, 1e4, 3e4, 1e5]}  # as on the box of 2.7.2
    trials: &reading {smoke: 4, quick: 10, thesis: 30}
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
    data: {n: *fewer}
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
    trials: *reading
  nuclear_stopped:
    like: nuclear
    method: {constraint: nuclear, solver: projected-gradient, max_iterations: 100}
    trials: *reading
  imputation_bounded:
    like: imputation
    method: {alpha: 6, beta: 4, error_bound: 1}
    trials: &dear {smoke: 3, quick: 4, thesis: 16}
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
