# The encoder that ships with gaitpipe.
batch: {people: 0, simulated: 64}
optimiser: {learning_rate: 0.004}
schedule: {steps: 10000, warmup: 0.03}
trial: {cameras: 120, people: 30, poses: [blazepose, simulated]}
