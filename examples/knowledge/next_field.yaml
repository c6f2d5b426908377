# Drill with the help of a survey. Its readings are rough, and on a scale of their own.
objective: objectives.oil_field:drill
parameters:
  latitude: {min: 57, max: 58, unit: °N}
  longitude: {min: 1, max: 3, unit: °E}
maximize: barrels_per_day
learn_from: [survey.csv]  # simulated: the same field, shifted by a few kilometres, with noise
budget: 12
