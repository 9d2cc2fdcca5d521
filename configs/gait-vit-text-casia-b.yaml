# CASIA-B, from scratch or, with --init, for 50 epochs. An epoch draws half of 62 people's 6,820 walks.
extends: gait-vit-text-densegait
labelled: true
schedule: {steps: 2800}
