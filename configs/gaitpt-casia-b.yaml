# GaitPT on CASIA-B, whose videos are 320 pixels wide. docs/models.md lists the departures from the paper.
encoder:
  model: gaitpt
  frames: 60
  cutting: halves
  features: 0
  cleaning:
    resample: false
    max_gap: 0
    fill_joints: false
    repair_swaps: false
    drop_edges: false
    drop_outliers: false
    min_confidence: 0
    min_height: 0
    walking_only: false
    min_seconds: 2.39     # 60 frames
    divide_by: width
  normalising: {centre: false, scale: false, face_right: false, confidence: true, standardise: false}
batch: {people: 74, walks: 6, oversample: {bg: 3, cl: 3}, simulated: 0}
augmentation:
  paces: [1]
  shortest: 1
  noise: 0.00016          # 0.05 pixels
  shift: 0.00078          # 0.25 pixels
loss: {kind: triplet, margin: 0.02}   # the authors' code has 0.01
optimiser: {kind: adamw, learning_rate: 0.01, weight_decay: 0.01, clip: 1}
schedule: {epochs: 200, shape: cyclic, floor: 0.01, half_cycle: 15, decay: 0.995, per_epoch: true}
validation: {people: 0, walks: 0}
trial: {whiten: false}
