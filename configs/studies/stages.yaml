title: GaitPT's stages
about: What each of GaitPT's stages adds. They see joints, limbs, groups of limbs and the whole body.
models: [gaitpt]
axes:
  stages:
    "4": {options: {stages: [4]}}
    1+4: {options: {stages: [1, 4]}}
    1+2+4: {options: {stages: [1, 2, 4]}}
    1+2+3+4: {options: {stages: [1, 2, 3, 4]}}
compares: stages
seeds: 10
changes: {encoder: {features: 0}}
protocols:
  casia-b-gaitpt: {recipe: gaitpt-casia-b, published: gaitpt-4}
