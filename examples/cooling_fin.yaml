# A coarse mesh finds the shape, and the fine one confirms it:  orchestrator run examples/cooling_fin.yaml
objective: objectives.cooling_fin:root_temperature
parameters:
  length: {min: 0.3, max: 3.3}
  taper: {min: 0, max: 4}
  belly: {min: -2, max: 2}
  tip: {min: 0, max: 3}
  cells: {values: [4, 20, 200], fidelity: true}   # the last is the real thing
minimize: temperature
cost: cells
budget: {cost: 2000}          # as much as ten trials on the fine mesh
