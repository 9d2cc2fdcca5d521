# The encoder that ships with gaitpipe.
encoder:
  normalising: {by: path}
batch: {people: 0, simulated: 64, repeats: 2}
loss: {traits: 30}
optimiser: {learning_rate: 0.003}
schedule: {steps: 20000, warmup: 0.02}
trial: {cameras: 120, people: 30, poses: [blazepose, yolo, simulated]}
