# For your own small data. It lists every key; a recipe that leaves one out gets the value above `when`.
seed: 0
init: ""                  # the run whose weights to start from, or shipped
labelled: true            # false: each track is a person of its own

encoder:
  model: strider
  options: {}             # the model's own; docs/models.md lists them
  frames: 64              # per clip
  cutting: overlapping    # of a walk into clips, outside training; or one at its centre, or in its halves
  features: 0.3           # the measured features' share beside the network: 0 for none, 1 for them alone
  cleaning:               # false or 0 turns a step off
    resample: true
    fps: 25
    max_gap: 0.3          # seconds that are bridged
    fill_joints: true
    repair_swaps: true
    drop_edges: true
    drop_outliers: true
    min_confidence: 0.4
    min_height: 40        # pixels
    walking_only: true
    min_seconds: 1
    divide_by: nothing    # or the picture's width or height
  normalising:
    centre: true
    scale: true
    face_right: true
    by: body              # or path, which keeps the trunk's rise and sway; or torso or shoulders, about the pelvis
    confidence: false     # pass the estimator's confidences on
    standardise: true     # each coordinate, by statistics measured before training

batch:
  people: 4               # real ones
  walks: 4                # of each
  views: 1                # of each walk, augmented apart
  balanced: true          # false: people * walks walks, whoever's they are
  oversample: {}          # how often walks count, by the start of their condition label
  simulated: 8            # new people in each step
  repeats: 1              # how often each batch is trained on

augmentation:             # of real walks, after a random crop; distances are in normalised units
  paces: [0.94, 0.97, 1, 1.03, 1.06]
  shortest: 0.6           # clips keep between this share of their frames and all
  reverse: 0              # chance
  mirror: 0               # chance
  noise: 0.003            # for each joint in each frame
  shift: 0.005            # for each joint throughout a clip
  drop_joints: 0          # the share of joints that are lost ...
  drop_chance: 0          # ... in this share of clips

simulation:
  days: 2                 # per person, each in its own outfit
  passes: 2               # per day
  variation: 1            # of the gait from day to day
  clothes: 1
  averaging: 0.5          # the share of a body's own proportions that the estimator misses
  habits: 1               # of real estimators, as learned on drawn walkers
  convention: 1           # how far from the usual places one estimator puts all its joints
  noise: 1
  swaps: 1

loss:
  kind: supcon            # or triplet
  temperature: 0.07       # supcon
  margin: 0.02            # triplet
  projection: 0           # the width of a head that only the loss sees
  projection_gelu: false
  traits: 60              # the weight of reading simulated people's true traits from their embedding

optimiser:
  kind: muon              # or adamw, or adam
  learning_rate: 0.001    # its peak
  weight_decay: 0.05
  clip: 1                 # the gradients' largest norm
  mixed_precision: true   # bf16, where the device has it

schedule:                 # the length is steps, or else epochs, or else minutes
  steps: 0
  epochs: 0               # with steps, an epoch is steps / epochs; without, one pass over the walks
  minutes: 5
  shape: cosine           # or cyclic
  warmup: 0.05            # cosine: the share of the steps over which the rate rises
  floor: 0                # the lowest rate, as a share of the peak
  half_cycle: 10          # cyclic: epochs from the floor to the peak
  decay: 1                # cyclic: what the peak's height is multiplied by in an epoch
  per_epoch: false        # cyclic: change the rate once an epoch

tuning:                   # when starting from init
  rate: 0.1               # times the learning rate
  layer_decay: 0.9        # and times this again for each block back from the output
  length: 1               # times the steps and epochs

validation:
  people: 0.2             # the share that is never trained on, and sets the threshold for a name
  walks: 0.25             # the share of each person's files that is left out, and scored
  checks: 4               # how often to score during training, for the plot

trial:                    # on simulated people, after training; a time budget shrinks it to fit
  cameras: 20
  people: 20
  likeness: 0.5
  margin: 0.19            # raises the threshold, as strangers are more alike in pictures than in the simulator
  whiten: true
  poses: [simulated]      # the estimators that this trial alone is known to speak for

when:                     # sections for one model or device, applied in this order
  gaitpt:
    encoder: {frames: 60, options: {dropout: 0}}
  gaitformer:
    encoder: {frames: 48, options: {dropout: 0}}
  vit:                    # a token per skeleton learns far sooner than one per joint
    encoder: {options: {patch_height: 1, patch_width: 64}}
  cait:
    encoder: {options: {patch_height: 1, patch_width: 64}}
  twins:
    encoder: {options: {dropout: 0}}
  strider:
    init: shipped
    encoder: {normalising: {by: path}}
    batch: {people: 12, simulated: 48}
    loss: {traits: 30}
    optimiser: {learning_rate: 0.003}
    trial: {cameras: 60, people: 30}
  cuda:
    batch: {people: 16, simulated: 64}
    schedule: {minutes: 10}
    trial: {cameras: 120, people: 30}
