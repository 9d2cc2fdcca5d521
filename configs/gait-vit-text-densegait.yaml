# The vision transformers as their paper's text gives them, pretrained on DenseGait. Choose one with --model.
# docs/models.md lists the departures from the paper.
labelled: false
encoder:
  model: vit
  cutting: centre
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
    min_seconds: 0.2      # shorter walks than a clip are looped
  normalising: {by: shoulders, face_right: false, confidence: true, standardise: false}
batch: {people: 256, walks: 1, views: 2, balanced: false, simulated: 0}
augmentation:
  paces: [0.5, 0.75, 1, 1.25, 1.5, 1.75, 2]
  shortest: 1
  reverse: 0.5
  mirror: 0.5
  noise: 0.005
  shift: 0
  drop_joints: 0.05
  drop_chance: 0.01
loss: {temperature: 0.001, projection: 128}
optimiser: {kind: adam, learning_rate: 0.001, weight_decay: 0, clip: 0}
schedule:                 # an epoch draws half of the 217,954 tracks
  {steps: 85200, epochs: 200, shape: cyclic, floor: 0.1, half_cycle: 10}
tuning: {length: 0.25}
validation: {people: 0, walks: 0}
trial: {whiten: false}
when:
  vit:
    encoder: {options: {patch_height: 1, patch_width: 64, hidden: 512}}
  cait:
    encoder: {options: {patch_height: 1, patch_width: 64, hidden: 512}}
  t2t:
    encoder: {options: {hidden: 512}}
  crossformer:
    encoder: {options: {widths: [16, 32, 64, 128], window: 2}}
  gaitformer:
    encoder: {frames: 48}
