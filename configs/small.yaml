# Tiny networks and few steps, for trying a study in minutes. Its accuracy means nothing.
encoder: {model: gaitpt, frames: 32, cutting: centre, features: 0}
batch: {people: 6, walks: 2, views: 2, simulated: 0}
optimiser: {kind: adamw, learning_rate: 0.003}
schedule: {steps: 40}
tuning: {rate: 0.5}
trial: {cameras: 1, people: 4, whiten: false}
when:
  strider:
    encoder: {options: {width: 32, depth: 1}}
  gaitpt:
    encoder: {options: {width: 8, depth: 1, heads: 1, dropout: 0, embedding: 32}}
  gaitformer:
    encoder: {options: {width: 32, depth: 1, heads: 2, hidden: 64, dropout: 0, embedding: 32}}
  vit:
    encoder: {options: {patch_height: 4, patch_width: 64, width: 32, depth: 1, heads: 2, head_width: 16, hidden: 64}}
  cait:
    encoder:
      options: {patch_height: 4, patch_width: 64, width: 32, depth: 1, heads: 2, head_width: 16, hidden: 64}
  t2t:
    encoder: {options: {patch_height: 8, stride: [8, 4], width: 32, depth: 1, heads: 2, head_width: 16, hidden: 64}}
  twins:
    encoder:
      options: {patch_height: 8, patch_width: 8, widths: [16, 16, 32, 32], heads: 1, head_width: 16, dropout: 0}
  crossformer:
    encoder: {options: {patch_height: 8, patch_width: 8, widths: [16, 16, 32, 32]}}
