# Each mechanism on the designs that it is for, and on real outcomes where it may cost something.
sweeps:
  ablation:
    study: benchmarks.ablation.study
    method: {enabled: [true, false]}
    trials: 100
    plot: {x: mechanism, y: missed}
    cases:
      - {mechanism: "staggered: rank", design: [a trending factor, &law "real outcomes, a fake law"]}
      - {mechanism: "staggered: serial_correlation", design: ["real outcomes, adoption after a lasting fall", *law]}
      - {mechanism: "staggered: weighted_share", design: ["real wages, selected adopters", *law]}
      - mechanism: "staggered: anticipation"
        design:
          - passing noise, a jump before adoption
          - real outcomes, a jump before adoption
          - real outcomes, adoption after a lasting fall
          - *law
      - {mechanism: "staggered: drop_short_cohorts", design: "a trending factor, 2 earlier periods"}
      - mechanism: "staggered: later_cells"
        design: ["real outcomes, turns whose effect ends", "real outcomes, turns whose effect stays"]
      - mechanism: "staggered: factor_periods"
        design: ["gradual adoption, 4 earlier periods", "a trending factor, 6 earlier periods"]
      - {mechanism: "staggered: equalize_noise", design: "a trending factor, unequal noise"}
      - {mechanism: "staggered: correct_noise", design: "a trending factor, 2,000 units"}
      - {mechanism: "staggered: link", design: counts in unequal units}
      - {mechanism: "staggered: errors_from_rows", design: three groups in four surveys}
      - {mechanism: "switching: link", design: "spells: counts-in-spells"}
      - {mechanism: "switching: estimator", design: "strong factors, binary outcomes"}
      - {mechanism: "switching: rank", design: [strong factors, "real outcomes, spells"]}
      - {mechanism: "switching: assignment_rank", design: [strong factors, "strong factors, binary outcomes"]}
      - {mechanism: "switching: correct_noise", design: strong factors}
      - {mechanism: "switching: lags", design: "spells: carry-over"}
      - {mechanism: "switching: varying_effect", design: "spells: growing"}
      - {mechanism: "switching: modifiers", design: "spells: novelty"}
      - {mechanism: "switching: average_cells", design: [unequal chances and effects, "real outcomes, spells"]}
      - {mechanism: "switching: omitted", design: coin flips after four quiet periods}
      - {mechanism: "doses: lags", design: a dose that persists and acts late}
      - {mechanism: "doses: rank", design: "doses: factor"}
      - {mechanism: "doses: outcome_lags", design: ["doses with feedback, 500 x 6", "real doses, shuffled"]}
      - {mechanism: "doses: serial_correlation", design: "real doses, shuffled"}
      - {mechanism: "lagged: rank", design: &carried "carry-over, 200 x 60"}
      - {mechanism: "lagged: serial", design: the same with serial noise}
      - {mechanism: "lagged: pooled", design: *carried}
      - {mechanism: "lagged: period_rank", design: *carried}
      - {mechanism: "lagged: assignment_rank", design: *carried}
      - {mechanism: "dynamic: link", design: "doses: counts"}
      - {mechanism: "dynamic: lags", design: "doses: persistent"}
      - {mechanism: "dynamic: treatment_lags", design: "doses with serial noise, 50 x 12"}
      - {mechanism: "dynamic: covariate_lags", design: a covariate that acts late}
      - {mechanism: "dynamic: adoption", design: an adoption whose effect builds}
      - {mechanism: "dynamic: serial_correlation", design: "real doses, shuffled"}
      - {mechanism: "dynamic: allow", design: "doses: feedback"}
      - {mechanism: "dynamic: drift", design: "doses: persistent-drift"}
      - {mechanism: "dynamic: unit_slopes", design: "doses: slopes-follow-dose"}
      - {mechanism: "dynamic: basis", design: "doses: unit-trends"}
      - {mechanism: "simultaneous: next treatment", design: "doses: feedback"}
      - {mechanism: "simultaneous: drift", design: "doses: persistent-trends"}
      - {mechanism: "simultaneous: effect over time", design: "doses: noisy-outcome"}
      - {mechanism: "simultaneous: memory", design: "doses: logit"}
      - {mechanism: "simultaneous: equal slopes", design: "doses: slopes-follow-dose"}
      - {mechanism: "simultaneous: basis", design: "doses: unit-trends"}
      - {mechanism: "simultaneous: residuals", design: a confounder of three cosines}
      - mechanism: "simultaneous: sparsity"
        design: ["doses: drift, 2,000 units", "doses: factor", "doses: unit-trends, 4 periods"]
