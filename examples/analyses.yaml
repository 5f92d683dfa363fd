# Each outcome of each file is a job. The keys are the options of `datarich effects`.
analyses:
  stores:
    file: examples/stores.csv
    unit: store
    measurement: week
    treatment: promotion
    outcome: [sales]
