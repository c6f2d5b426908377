# Calibrate a simulator against a measured curve:  orchestrator run reactor.yaml
# measured.csv is made up: the model at forward 0.21, decay 0.055 and initial 1.8, with noise.
objective: reactor.py:simulate
parameters:
  forward: {min: 0.08, max: 1, log: true, unit: 1/min}
  decay: {min: 0.001, max: 0.08, log: true, unit: 1/min}
  initial: {min: 0.5, max: 3, unit: mol/L}
match: {product: measured.csv}   # its columns are time, product and product_se
results:
  product: {unit: mol/L}
budget: 30
