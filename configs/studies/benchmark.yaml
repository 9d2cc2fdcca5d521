title: GaitPT beside GaitFormer
about: Two architectures under one recipe, on the same poses.
models: [gaitpt, gaitformer]
compares: model
seeds: 3
changes: {encoder: {features: 0}}
protocols:
  casia-b-gaitpt: {recipe: gaitpt-casia-b, published: gaitpt-1}
  grew-gaitpt: {recipe: gaitpt-grew, published: gaitpt-2}
  gait3d-gaitpt: {recipe: gaitpt-gait3d, published: gaitpt-3}
