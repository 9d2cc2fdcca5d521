title: Patch sizes
about: How many of the picture's 64 rows of time and 64 columns of joints a token should hold.
models: [vit, cait]
axes:
  frames:
    1: {options: {patch_height: 1}}
    2: {options: {patch_height: 2}}
    4: {options: {patch_height: 4}}
    8: {options: {patch_height: 8}}
    16: {options: {patch_height: 16}}
    32: {options: {patch_height: 32}}
    64: {options: {patch_height: 64}}
  joints:
    1: {options: {patch_width: 1}}
    2: {options: {patch_width: 2}}
    4: {options: {patch_width: 4}}
    8: {options: {patch_width: 8}}
    16: {options: {patch_width: 16}}
    32: {options: {patch_width: 32}}
    64: {options: {patch_width: 64}}
plot: heat-map
changes: {encoder: {features: 0}}
protocols:
  casia-b-gait-vit: {recipe: gait-vit-code-casia-b, length: 0.25, condition: NM}   # 50 epochs
