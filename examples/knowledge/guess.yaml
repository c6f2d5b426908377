# Start from the values in use today. They are tried first, and the search begins round them.
objective: objectives.svm:loss
parameters:
  C: {min: 1e-4, max: 10, log: true, guess: 1}
  gamma: {min: 1e-4, max: 10, log: true, guess: 0.03}
minimize: loss
budget: 15
