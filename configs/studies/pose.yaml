title: Pose estimators
about: How much the pose estimator decides of the accuracy, on the same walks and the same splits.
starts: [shipped, trained]
compares: pose
seeds: 3
steps: 300
protocols:
  casia-b-gaitpt: {recipe: gaitpt-casia-b, starts: [trained], published: gaitpt-6}
