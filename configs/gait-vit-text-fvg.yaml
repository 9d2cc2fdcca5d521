# FVG, from scratch or, with --init, for 50 epochs. An epoch draws half of 136 people's 1,776 walks.
extends: gait-vit-text-densegait
labelled: true
schedule: {steps: 800}
