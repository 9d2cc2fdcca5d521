title: GaitPT's groups of limbs
about: How the third stage pairs the limbs, beside the head.
models: [gaitpt]
axes:
  partition:
    upper-lower: {options: {partition: upper-lower}}
    left-right: {options: {partition: left-right}}
    opposite: {options: {partition: opposite}}
    all: {options: {partition: all}}
compares: partition
seeds: 5
changes: {encoder: {features: 0}}
protocols:
  casia-b-gaitpt: {recipe: gaitpt-casia-b, published: gaitpt-5}
