# Section 2.7.1 on the box, which the thesis calls analogous to its result on the l1 ball.
sweeps:
  box:
    study: datarich.studies.simulations.family
    data:
      model: star
      support: box
      dim: [2, 4, 6]
      n: [1e3, 1e4, 1e5]
    trials: 20
    plot: {x: n, y: error}
