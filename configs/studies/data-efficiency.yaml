title: Data efficiency
about: How accuracy grows with the training walks, from scratch and after pretraining without labels.
models: [vit, cait, t2t, twins, crossformer]
starts: [scratch, fine-tuned]
axes:
  fraction:
    0.1: {fraction: 0.1}
    0.2: {fraction: 0.2}
    0.3: {fraction: 0.3}
    0.5: {fraction: 0.5}
    0.7: {fraction: 0.7}
    1: {fraction: 1}
plot: lines
changes: {encoder: {features: 0}, batch: {views: 2}}   # a person may have one walk left
protocols:
  casia-b-gait-vit:
    recipe: gait-vit-code-casia-b
    pretraining: {densegait: gait-vit-code-densegait, grew: gait-vit-code-grew}
    axes:
      walks:              # per person and view
        1: {walks: 1}
        2: {walks: 2}
        3: {walks: 3}
        5: {walks: 5}
        7: {walks: 7}
        10: {walks: 10}
  fvg-gait-vit:
    recipe: gait-vit-code-fvg
    pretraining: {densegait: gait-vit-code-densegait, grew: gait-vit-code-grew}
