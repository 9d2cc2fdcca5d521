# GaitPT on GREW.
extends: gaitpt-casia-b
encoder:
  frames: 30
  cleaning: {min_seconds: 1.19, divide_by: height}   # 30 frames
batch: {people: 200, walks: 4, oversample: {bg: 1, cl: 1}}
schedule: {epochs: 1000}
