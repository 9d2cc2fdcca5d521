# GaitPT on Gait3D.
extends: gaitpt-grew
schedule: {epochs: 600}
