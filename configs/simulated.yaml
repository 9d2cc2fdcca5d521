# The default recipe without real walks, so it needs no data.
extends: default
batch: {people: 0}
