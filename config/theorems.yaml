# The target `theorems` puts the thesis's numbered results on trial.
theorems:
  - theorem_2_2
  - theorem_corollary_2_1
  - theorem_section_2_7_1
  - theorem_remark_2_3
  - theorem_3_1
  - theorem_3_1_limit
  - theorem_3_2
  - theorem_proposition_3_2
  - theorem_corollary_4_1
  - theorem_corollary_4_2
  - theorem_4_3
  - theorem_proposition_4_5

experiments:
  normality:
    study: datarich.studies.simulations.theorems.normality
    data: {n: [250, 1000, 4000]}
    trials: {smoke: 5, quick: 500, thesis: 2500}
  other_norms:
    study: datarich.studies.simulations.family
    data: {model: banded, support: box, sampler: gaussian, dim: 4, n: [1e3, 1e4, 1e5]}
    method: {constraint: [l1, spectral]}
    trials: {smoke: 3, quick: 60, thesis: 300}
  lopsided_norms:
    study: datarich.studies.simulations.family
    data: {model: polynomial, support: l2-ball, sampler: grid, dim: 2, n: [1e4, 1e5, 1e6]}
    method: {constraint: [group, column-sum, row-sum]}
    trials: {smoke: 3, quick: 20, thesis: 300}
    smoke:
      data: {n: [1e4, 3e4]}
  star_on_the_box:
    study: datarich.studies.simulations.family
    data: {model: star, support: box, sampler: rejection, dim: [2, 3, 4, 5, 6, 7], n: [1e3, 3e3, 1e4, 3e4]}
    method: {constraint: frobenius}
    trials: {smoke: 3, quick: 8, thesis: 100}
    smoke:
      data: {dim: [2, 3], n: [1e3, 1e4]}
  node_screening:
    study: datarich.studies.simulations.theorems.node_screening
    data: {nodes: [16, 32, 64, 128], samples_per_log_nodes: [100, 400, 1600]}
    trials: {smoke: 3, quick: 10, thesis: 50}
    smoke:
      data: {nodes: [8, 16], samples_per_log_nodes: [100, 400]}
  joint:
    study: datarich.studies.simulations.theorems.joint
    data: {n: [500, 2000, 8000, 32000], outcomes: [8, 16, 32]}
    trials: {smoke: 2, quick: 4, thesis: 8}
    smoke:
      data: {n: [250, 500], outcomes: [8, 12]}
  repair:
    study: datarich.studies.simulations.theorems.repair
    data: {n: [500, 2000, 8000, 32000, 128000]}
    method: {estimator: [thesis, limit, conditional, known]}
    trials: {smoke: 2, quick: 4, thesis: 10}
    smoke:
      data: {n: [250, 500]}
  new_interventions:
    study: datarich.studies.simulations.counterfactuals
    data: {n: 8000, outcomes: [8, 16, 32, 64]}
    method: {estimator: [joint, conditional]}
    trials: {smoke: 2, quick: 2, thesis: 6}
    smoke:
      data: {n: 300, outcomes: [8, 12]}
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

figures:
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
    experiments: [other_norms, lopsided_norms]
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
      model of section 2.7.2, and under three norms that treat rows and columns differently, on that
      of section 2.7.3.
  theorem_section_2_7_1:
    experiments: [star_on_the_box]
    summary: datarich.studies.summaries.theorems
    options:
      results:
        error: {title: Frobenius error, against: n, exponent: -0.5}
      statements:
        section-2.7.1-samples:
          statement: On the box too, the error falls at the parametric rate.
          thesis: analogous to between -0.50 and -0.44
          result: error
          exponent_of: n
          low: -0.55
          high: -0.39
        section-2.7.1-dimension:
          statement: On the box too, the error grows with p no faster than Corollary 2.2 allows.
          thesis: at most p^2
          result: error
          exponent_of: dim
          high: 2.05
    plot: datarich.figures.theorems
    caption: The model of section 2.7.1 on the box, whose results the thesis calls analogous to those on the ball.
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
        known_error: {title: Error of Θ with units' parameters known, against: n, exponent: -0.25}
        unit_mse: {title: MSE of a unit's parameter, against: outcomes, exponent: -1}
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
    plot: datarich.figures.theorems
    caption: >-
      Eq. 3.12 on a chain with one parameter a unit. The error of Theta, in the (2, infinity) norm,
      does not fall as units are added (a). It does if the same solver is told the units'
      parameters (b). The estimates in (a) lie on the bound beta, so its lines for different numbers
      of outcomes show that bound, and no convergence.
  theorem_3_1_limit:
    experiments: [repair]
    summary: datarich.studies.summaries.theorems
    options:
      results:
        interaction_error: {title: Error of Θ, against: n, exponent: -0.167}
        distance_from_limit: {title: Distance of eq. 3.12 from its limit, against: n, log: true}
      statements:
        theorem-3.1-limit:
          statement: Eq. 3.12 converges to the wrong Theta that quadrature predicts.
          thesis: not in the thesis
          result: distance_from_limit
          exponent_of: n
          high: -0.25
        theorem-3.1-repair:
          statement: Our estimator, which conditions the units' parameters away, does find Theta.
          thesis: n^-1/6 or faster
          result: interaction_error
          where: {estimator: conditional}
          exponent_of: n
          high: -0.117
    plot: datarich.figures.theorems
    caption: >-
      A chain of three outcomes, with one parameter a unit. Eq. 3.12 settles at the minimiser of its
      expected loss, which quadrature finds, and which is far from the truth. Our estimator
      converges on the same samples.
  theorem_3_2:
    experiments: [new_interventions]
    summary: datarich.studies.summaries.theorems
    options:
      results:
        counterfactual_mse: {title: MSE of a unit's mean outcomes, against: outcomes, exponent: -1}
        effect_ratio: {title: Estimated over true effect, against: outcomes, value: 1}
      statements:
        theorem-3.2:
          statement: Under new interventions, eq. 3.12's squared error in a unit's means falls as 1 / p.
          thesis: 1 / p
          result: counterfactual_mse
          where: {estimator: joint}
          exponent_of: outcomes
          high: -0.9
        theorem-3.2-repair:
          statement: So does that of our estimator.
          thesis: 1 / p
          result: counterfactual_mse
          where: {estimator: conditional}
          exponent_of: outcomes
          high: -0.9
    plot: datarich.figures.theorems
    caption: >-
      Every intervention of 8,000 units is set to 0.5, and then to -0.5. The panels show the squared
      error of a unit's expected outcomes, and the share of the true effect that is found. No design
      with interventions can keep Assumption 3.2, so this tries the theorem's conclusion alone.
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
