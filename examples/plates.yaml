# A coupling screened in 24-well plates. See docs/lab.md.
#   orchestrator ask plates.yaml -o plate1.xlsx
#   orchestrator tell plates.yaml plate1.xlsx
parameters:
  ligand: {values: [XPhos, SPhos, RuPhos, BrettPhos, PPh3, dppf]}
  base: {values: [K2CO3, Cs2CO3, KOAc]}
  loading: {min: 0.5, max: 5, step: 0.5, unit: mol%}
  temperature: {values: [60, 90, 120], unit: °C, per_batch: true}
maximize: yield
results:
  yield: {unit: "%", min: 0, max: 105}
plate: 24
controls:
  - {ligand: XPhos, base: K2CO3, loading: 2}
  - {ligand: PPh3, base: KOAc, loading: 2}
