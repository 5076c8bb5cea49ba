# Predictions about the demo's codec, which a run freezes before its judge sees a pair. They were
# written with the greedy figures of an earlier demo in view, and before any nucleus run.
version: 1
predictions:
  - id: a
    statement: Without noise, nucleus sampling copies at least 95% of the sentences exactly.
    probability: 0.9
    result: {name: exact_rate, condition: nucleus}
    at_least: 0.95
  - id: b
    statement: With noise, the nucleus rate exceeds the greedy rate.
    probability: 0.7
    result: {name: rate, condition: nucleus+noise0.75}
    above: {name: rate, condition: greedy+noise0.75}
  - id: c
    statement: With noise, the nucleus rate rises with length.
    probability: 0.75
    result: {name: rate_by_length, condition: nucleus+noise0.75}
    rises: true
  - id: d
    statement: With noise, entities and numbers are over half of nucleus fabrications.
    probability: 0.05
    result:
      name: category_share
      condition: nucleus+noise0.75
      categories: [entity-substitution, number]
    above: 0.5
  - id: e
    statement: With noise, at least a quarter of nucleus fabrications have a cosine above 0.95.
    probability: 0.45
    result: {name: share_above_cosine, condition: nucleus+noise0.75, cosine: 0.95}
    at_least: 0.25
