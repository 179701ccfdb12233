task: segmentation
data:
  root: ../data
  images: null
  masks: null
  annotations: null
  classes: null
  ignore: []
  unlabelled: skip
  exclude: []
  instances: null
  bands: []
  scale: 1.0
  val_fraction: 0.2
  group: null
model:
  backbone: test_efficientnet
  weights: start.safetensors
  edges: gat
  adjacency: learned
  levels:
  - 16
  - 8
  - 4
  - 2
  widths:
  - 8
  - 8
  - 8
  - 8
  head_width: 8
  heads: 2
  hubs: 4
  key_width: 4
  frozen: 5
  init_from: null
train:
  steps: 60
  epochs: null
  minutes: null
  batch_size: 4
  accumulate: 1
  crop: 64
  optimiser: muon
  lr: 0.002
  decoder_lr_factor: 6.0
  weight_decay: 0.01
  warmup: 0.1
  cooldown: 0.5
  settle: 0.25
  loss:
    cross_entropy: 1.0
    dice: 1.0
    lovasz: 0.0
    auxiliary: 0.4
    balance: true
  augment: photo
  zoom:
  - 0.75
  - 1.5
  rare_crops: 0.5
  seed: 0
  validations: 1
  device: auto
  precision: float32
  compile: false
  workers: null
  cache_gb: 8.0
  tensorboard: false
