# Choose a solvent without trying them all:  orchestrator ask examples/knowledge/solvent.yaml -n 4
parameters:
  solvent: {descriptors: solvents.csv}  # rounded handbook values
  temperature: {min: 20, max: 120, step: 5, unit: °C}
maximize: yield
constraints:
  - temperature <= solvent.boiling_point - 10
