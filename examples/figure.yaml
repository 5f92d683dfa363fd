# A figure of a study of your own.
run: [tilt]
experiments:
  tilted:
    study: examples.sweeps.tilted
    data: {tilt: [0.5, 2, 8]}
    trials: {smoke: 10, quick: 50, thesis: 500}
figures:
  tilt:
    experiments: [tilted]
    summary: datarich.studies.summaries.sweep
    plot: datarich.figures.sweep
    caption: Coverage and width of the intervals as the density steepens.
