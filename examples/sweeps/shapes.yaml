# Cross-Fitted-SVD beside the oracle that knows the nuisances, with N and M varied apart.
sweeps:
  shapes:
    study: datarich.studies.simulations.effects
    data:
      units: 400
      measurements: [100, 200, 400]
    method:
      estimator: [cross-fitted-svd, oracle]
    trials: 20
    plot: {y: [rmse_dr, coverage]}
