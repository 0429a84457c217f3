# Each rule exactly as its textbook has it: every sample is judged by itself against all the samples before it.
# This is for study and for comparison. Over dozens of features, noise alone keeps these flags up.

features:
  "*":
    mode: judge
    direction: both
    transform: none
    min_deviation: 0
    min_relative_deviation: 0

learning:
  half_life: null  # Never forget.
  refresh: 0s      # Learn after every sample.
  warmup: 0s
  min_samples: 30
  flagged: keep

rules:
  moving_average:  # |x − mean of the window| > kσ, where σ is the root mean square of past errors.
    kind: simple
    k: 3
    sustain: 0s
  three_sigma:  # |x − μ| > kσ
    k: 3
    sustain: 0s
  gaussian:  # ∏ p(xⱼ; μⱼ, σⱼ²) < ε. To give ε as a density, add `epsilon`; `hostsigma tune` finds one.
    tail_probability: 1e-6
    sustain: 0s
  multivariate_gaussian:  # p(x; μ, Σ) < ε
    tail_probability: 1e-6
    sustain: 0s
