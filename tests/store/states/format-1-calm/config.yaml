timezone: UTC
rules:
  record: {enabled: true}
  knn: {enabled: true, samples: 200}
