format_version: 1                 # Of this file.
seed: 0                           # Of starting weights, batches and haze.
repeats: 1                        # Train each method with this many seeds, and report their mean and spread.
compare: [baseline, synt, progressive, fogline] # The methods to train and report.
compute:
  device: auto                    # `auto`, `cpu`, `cuda` or `cuda:N`. No setting of this group reruns anything.
  precision: auto                 # `auto` is 16 bits where the hardware has them.
  cache_gb: 2.0                   # Memory for decoded images during training.
  checkpoint_seconds: 60.0        # How often a training saves the state from which it would resume.
  side_by_side: null              # Stages at once; null for one to each GPU, one on a CPU, or eight on a work pool.
  processes: 1                    # That share each detector's training, under torchrun: one to a GPU.
  work_pool: null                 # A Prefect work pool, whose workers run the heavy stages.
data:
  source:                         # The labelled clear-weather images.
    path: scenes/clear
  target:                         # Unlabelled images from where the detector fails.
    path: scenes/fog
  target_labels: null             # A labelled copy of the target, for `oracle` alone.
  val: {} # Labelled sets, by name, on which the recommended model is chosen.
  test:                           # Labelled sets, by name, that train nothing and choose nothing.
    fog:
      path: scenes/fog-test
  classes: {} # Each class, with the data sets' names for it. Empty for every class of the source.
  ignore: []                      # Names whose boxes count in neither loss nor metric.
  holdout: 0.15                   # The share of the source that is tested on, where it has no split of its own.
  holdout_limit: null             # Test on a seeded sample of this many source images.
  split_seed: 0                   # Of splits and samples. Apart from `seed`, so that runs with other seeds share their test images.
  size:
    short_side: 192               # Images are scaled until their short side is this many pixels...
    long_side: 320                # ...or their long side is this many.
  scenes:                         # The demo's generated data, written to `scenes/`.
    source: 500                   # Clear, labelled scenes.
    target: 120                   # Foggy scenes without labels.
    test: 80                      # Foggy, labelled scenes.
depth:
  estimator: geometry             # `geometry`, `ramp`, `monodepth2`, a hub model's name, or a folder of depth maps or of a model.
haze:
  beta: [1.0, 3.0]                # The paper's density, on unitless depth.
  visibility: null                # In metres, on metric depth. When set, it takes the place of `beta`.
  airlight: [150.0, 255.0]        # The grey level of the haze.
  curve: linear                   # `released` bends the unitless depth as the authors' code does.
  share: 0.5                      # Of the training images, hazed before mosaic.
  mode: online                    # Haze afresh at each use, or once, into `haze/`.
weather:
  visibility: [35.0, 200.0]       # In metres. Depth without a scale uses the paper's beta, 1 to 3, instead.
  airlight: [100.0, 240.0]        # The grey level of the fog, before its tint.
  share: 0.5                      # Of the source images.
cyclegan:
  generator: veil                 # `veil` predicts a smooth gain and offset for the image, which keeps its detail after a short training.
  reduction: 4                    # `veil` only: the networks see images this many times smaller.
  width: 16                       # Channels of each network's first layer.
  blocks: 2                       # Residual blocks in a generator.
  crop: 192                       # Side of a training crop, in pixels at working size.
  batch: 4                        # Crops of each domain in a step.
  epochs: 4.0                     # Passes over the larger domain.
  steps: [400, 400]               # The fewest and the most steps, whatever `epochs` comes to.
  learning_rate: 0.0004           # For the first half of the steps; then it falls to 0.
  cycle_weight: 2.0               # Of the cycle-consistency loss.
  identity_weight: 0.0            # Of the identity loss.
detector:
  family: yolov4                  # The kind of detector.
  backbone: resnet18.a1_in1k      # `cspdarknet53` for YOLOv4's own, or a timm model.
  pretrained: true                # Start a timm backbone from its ImageNet weights.
  weights: null                   # A Darknet `.weights` or `.conv.N` file to start from: a path or a URL.
  neck: slim                      # YOLOv4's own neck, or a thinner and shallower one.
  anchors: fitted                 # `fitted` clusters the source's boxes.
  assignment: neighbours          # Which outputs answer for a box. `neighbours` learns sooner.
  nms_iou: 0.5                    # Boxes of one class that overlap by more are suppressed.
train:
  epochs: 2.0                     # Crops drawn for each source image, in a method of length 1.
  steps: [120, 400]               # The fewest and the most steps of a method of length 1, whatever `epochs` comes to.
  batch: 8                        # Labelled crops in a step.
  crop: [192, 160]                # Width and height in pixels, multiples of 32.
  optimiser: adamw                # Either warms up over 5 % of the steps, at most 1,000.
  learning_rate: 0.0015           # At its peak.
  momentum: 0.9                   # SGD's, or Adam's first beta.
  weight_decay: 0.05              # On kernels only.
  freeze_stem: true               # Keep a pretrained backbone as it is up to stride 4, which saves a third of the time.
augmentation:
  base:
    mosaic: 0.5                   # The chance that a crop is made of four images.
    scale: [0.8, 1.3]             # Zoom.
    stretch: [1.0, 1.0]           # Of height against width.
    tilt: 0.0                     # Degrees of roll and of shear.
    flip: 0.5                     # The chance of a mirror image.
    exposure: 1.5                 # Drawn between its inverse and itself.
    saturation: 1.5               # Likewise.
    contrast: 1.0                 # Likewise.
    hue: 0.05                     # Of a full turn, either way.
    grey: 0.0                     # The chance of losing all colour.
    blur: 0.0                     # The chance of a Gaussian blur.
    noise: 0.0                    # The chance of sensor noise.
  strong:
    mosaic: 0.5                   # The chance that a crop is made of four images.
    scale: [0.7, 1.5]             # Zoom.
    stretch: [0.9, 1.2]           # Of height against width.
    tilt: 0.0                     # Degrees of roll and of shear.
    flip: 0.5                     # The chance of a mirror image.
    exposure: 1.5                 # Drawn between its inverse and itself.
    saturation: 1.5               # Likewise.
    contrast: 1.0                 # Likewise.
    hue: 0.05                     # Of a full turn, either way.
    grey: 0.0                     # The chance of losing all colour.
    blur: 0.0                     # The chance of a Gaussian blur.
    noise: 0.0                    # The chance of sensor noise.
adapt:
  weight: 0.1                     # Of the domain loss: lambda in Hsu et al.
  batch: 2                        # Unlabelled crops in a step.
teacher:
  share: 0.5                      # Of the tiles in a batch that come from the target.
  rounds: 2                       # How often the teacher labels the target afresh.
  confident: 0.55                 # A box is taught above this share of its class's best scores.
  doubtful: 0.3                   # Between this share and that one, it is ignored.
labeller:
  model: facebook/detr-resnet-50  # A hub detector's name or folder, for `distilled`.
  size:
    short_side: 640               # Images are scaled until their short side is this many pixels...
    long_side: 960                # ...or their long side is this many.
  confident: 0.8                  # A box is taught above this score.
  doubtful: 0.4                   # Between this score and that one, it is ignored.
methods:                          # What each method is made of. Add your own here.
  baseline: {}
  synt:
    haze: depth
  synt-random:
    haze: random
  synt-ramp:
    haze: ramp
  direct:
    start: baseline
    length: 0.4
    rate: 0.5
    align: target
  augment:
    start: baseline
    length: 0.4
    rate: 0.5
    labelled: [source, translated]
    align: target
  stage1:
    start: baseline
    length: 0.15
    rate: 0.2
    align: translated
  progressive:
    start: stage1
    length: 0.4
    rate: 0.5
    labelled: [translated]
    weighting: discriminator
    align: target
  progressive-unweighted:
    start: stage1
    length: 0.4
    rate: 0.5
    labelled: [translated]
    align: target
  progressive-constant:
    start: stage1
    length: 0.4
    rate: 0.5
    labelled: [translated]
    weighting: constant
    align: target
  oracle:
    start: baseline
    length: 0.4
    rate: 0.5
    labelled: [target-labels]
  strong:
    length: 1.5
    augmentation: strong
  burn-in:
    haze: weather
    augmentation: strong
  fogline:
    start: burn-in
    length: 0.5
    rate: 0.5
    haze: weather
    augmentation: strong
    teacher: true
  distilled:
    start: burn-in
    length: 0.5
    rate: 0.5
    haze: weather
    augmentation: strong
    teacher: true
    labeller: true
source_haze:
  beta: [1.0, 3.0]                # The paper's density, on unitless depth.
  visibility: null                # In metres, on metric depth. When set, it takes the place of `beta`.
  airlight: [150.0, 255.0]        # The grey level of the haze.
  curve: linear                   # `released` bends the unitless depth as the authors' code does.
  seed: 0                         # Its own, so that every run is tested on the same haze.
  visibilities: [50, 100, 200]    # In metres, for the plot of AP against visibility. Needs metric depth.
  visibility_images: 40           # Test images at each visibility.
evaluate:
  protocol: coco                  # COCO's 101-point AP, or VOC's all-point AP.
  threshold: 0.25                 # The score from which precision, recall and the pictures count a box.
  default: null                   # The model to recommend without a val set; null for the most complete method in `compare`.
  predictions: {} # Rows for other detectors: `{row: {set: predictions file}}`.
report:
  paper: null                     # The experiment whose published figures stand beside ours.
mlflow:
  name: fogline                   # Of the experiment and the registered model. On a shared server, give each project its own.
