# Which estimator to trust on these stores' sales, and how small an effect it would find.
sweeps:
  planted:
    study: datarich.studies.simulations.planted
    data:
      file: examples/stores.csv
      unit: store
      measurement: week
      outcome: sales
      confounding: 1
      effect: [0.05, 0.2]
    methods:
      default: {estimator: default}
      fixed-effects: {estimator: two-way-fixed-effects}
    trials: 20
    plot: {x: effect, y: [bias, coverage, power]}
