# The vision transformers as their authors' code builds them, pretrained on DenseGait. Choose one with --model.
extends: gait-vit-text-densegait
encoder:
  normalising: {by: torso}
loss: {temperature: 0.01, projection: 64, projection_gelu: true}
optimiser: {kind: adamw, weight_decay: 0.01, clip: 1.5}
when:
  vit:
    encoder: {options: {patch_height: 64, patch_width: 1, hidden: 2048}}
  cait:
    encoder: {options: {patch_height: 64, patch_width: 1, hidden: 2048}}
  t2t:
    encoder: {options: {hidden: 2048}}
  crossformer:
    encoder: {options: {widths: [32, 64, 128, 256], window: 4}}
