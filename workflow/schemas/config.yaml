# The shape of config.yaml. Each study checks its own `data` and `method` settings.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
required: [scale, seed, truth_seed, outdir, batch_minutes, store_samples, run, extensions, experiments, figures]
properties:
  scale: {enum: [smoke, quick, thesis]}
  seed: {$ref: "#/$defs/seed"}
  truth_seed: {$ref: "#/$defs/seed"}
  outdir: {type: string, minLength: 1}
  batch_minutes: {type: number, exclusiveMinimum: 0, maximum: 10000}
  store_samples: {type: boolean}
  run: {$ref: "#/$defs/names"}
  extensions: {$ref: "#/$defs/names"}
  experiments:
    type: object
    propertyNames: {$ref: "#/$defs/name"}
    additionalProperties:
      type: object
      additionalProperties: false
      required: [study, trials]
      properties:
        study: {$ref: "#/$defs/module"}
        data: {type: object}
        cases: {$ref: "#/$defs/cases"}
        method: {type: object}
        trials: {$ref: "#/$defs/trials"}
        batch: {type: integer, minimum: 1}
        smoke:
          type: object
          additionalProperties: false
          properties:
            data: {type: object}
            cases: {$ref: "#/$defs/cases"}
            method: {type: object}
  figures:
    type: object
    propertyNames: {$ref: "#/$defs/name"}
    additionalProperties:
      type: object
      additionalProperties: false
      required: [experiments, summary, plot, caption]
      properties:
        experiments: {$ref: "#/$defs/names"}
        summary: {$ref: "#/$defs/module"}
        options: {type: object}
        plot: {$ref: "#/$defs/module"}
        caption: {type: string}
  sweeps:
    type: object
    minProperties: 1
    propertyNames: {$ref: "#/$defs/name"}
    additionalProperties:
      type: object
      additionalProperties: false
      required: [study, trials]
      properties:
        study: {$ref: "#/$defs/module"}
        data: {type: object}
        cases: {$ref: "#/$defs/cases"}
        method: {type: object}
        trials: {$ref: "#/$defs/trials"}
        batch: {type: integer, minimum: 1}
        plot:
          type: object
          additionalProperties: false
          properties:
            x: {type: string}
            "y": {type: [string, array], minItems: 1, items: {type: string}}
  analyses:
    type: object
    minProperties: 1
    propertyNames: {$ref: "#/$defs/name"}
    additionalProperties:
      type: object
      additionalProperties: false
      required: [file, unit, measurement, treatment, outcome]
      properties:
        file: {type: string}
        unit: {$ref: "#/$defs/columns"}
        measurement: {type: string}
        treatment: {type: string}
        outcome: {$ref: "#/$defs/columns"}
        covariates: {$ref: "#/$defs/columns"}
        cluster: {type: string}
        order: {$ref: "#/$defs/columns"}
        estimand: {enum: [ate, att]}
        rank: {type: integer, minimum: 0}
        level: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}
        sheet: {type: string}
        encoding: {type: string}
        decimal: {enum: [".", ","]}

$defs:
  columns: {type: [string, array], minItems: 1, items: {type: [string, integer]}}
  seed: {type: integer, minimum: 0, maximum: 9223372036854775807}
  name: {type: string, pattern: "^[A-Za-z][A-Za-z0-9_-]*$", maxLength: 80}
  names: {type: array, minItems: 1, uniqueItems: true, items: {type: string}}
  module: {type: string, pattern: "^\\w+(\\.\\w+)*$"}
  cases: {type: array, minItems: 1, items: {type: object}}
  count: {type: integer, minimum: 2, maximum: 10000000}
  trials:  # one count, or one for each scale; a standard error needs two trials
    type: [integer, object]
    minimum: 2
    maximum: 10000000
    additionalProperties: false
    required: [smoke, quick, thesis]
    properties:
      smoke: {$ref: "#/$defs/count"}
      quick: {$ref: "#/$defs/count"}
      thesis: {$ref: "#/$defs/count"}
