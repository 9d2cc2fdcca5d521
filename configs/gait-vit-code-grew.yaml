# Pretraining on GREW without its labels. An epoch draws half of the 128,000 walks.
extends: gait-vit-code-densegait
schedule: {steps: 50000}
