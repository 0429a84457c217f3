timezone: UTC
learning: {flagged: mean}
features:
  work: {min_deviation: 0.1}
  heap: {direction: up}
rules:
  moving_average: {kind: holt}
  three_sigma: {verdict_weight: 0.2}
  record: {enabled: true}
  knn: {enabled: true, samples: 200}
  pca: {enabled: true, samples: 200}
