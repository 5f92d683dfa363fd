# A study of your own, named by its import path from the working folder.
sweeps:
  tilted:
    study: examples.sweeps.tilted
    data:
      tilt: [0.5, 2, 4]
    method:
      level: [0.8, 0.95]
    trials: 200
