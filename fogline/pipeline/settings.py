"""The model of `params.yaml`. Defaults are the `cpu` profile's; descriptions become its comments and the manual."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

RESERVED_SETS = ("source", "source-haze", "source-test", "target", "target-labels", "translated")
LABELLER, CYCLEGAN = "labeller", "cyclegan"  # names that no method may take


def _as_range(value: Any) -> Any:
    return (value, value) if isinstance(value, int | float) else value


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("a range goes from low to high")
    return pair


def _as_list(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [str(each) if isinstance(each, int | float) else each for each in value]
    return _as_list([value])


Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
Factor = Annotated[float, Field(ge=1)]
Level = Annotated[float, Field(ge=0, le=255)]
Side = Annotated[int, Field(ge=64, multiple_of=32)]
Range = Annotated[tuple[Positive, Positive], BeforeValidator(_as_range), AfterValidator(_ordered)]
Levels = Annotated[tuple[Level, Level], BeforeValidator(_as_range), AfterValidator(_ordered)]
Words = Annotated[list[str], BeforeValidator(_as_list)]
# Names of sets and methods become stage names and paths.
Name = Annotated[str, Field(pattern=r"^\w[\w-]{0,59}$")]


class Group(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, validate_default=True)


class Input(Group):
    path: str
    """A data set or a folder of images; relative to the workspace, unless absolute. A bare path may stand for all."""
    split: Literal["auto", "all", "train", "val", "test"] = "auto"
    """`auto` takes the split that suits the set's role, or all images where there is none."""
    tags: dict[str, Words] = {}
    """Keep only images with these tags, such as `{weather: [foggy], timeofday: [daytime]}`."""
    limit: Count | None = None
    """Keep a seeded sample of this many images."""
    also_reads: list[str] = []
    """Files and folders outside `path` that the set refers to, so that DVC watches them. Filled in for you."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class Size(Group):
    short_side: Annotated[int, Field(ge=32)] = 512
    """Images are scaled until their short side is this many pixels..."""
    long_side: Annotated[int, Field(ge=32)] = 896
    """...or their long side is this many."""


class Scenes(Group):
    source: Annotated[int, Field(ge=2)] = 500
    """Clear, labelled scenes."""
    target: Count = 120
    """Foggy scenes without labels."""
    test: Count = 80
    """Foggy, labelled scenes."""


class Data(Group):
    source: Input
    """The labelled clear-weather images."""
    target: Input | None = None
    """Unlabelled images from where the detector fails."""
    target_labels: Input | None = None
    """A labelled copy of the target, for `oracle` alone."""
    val: dict[Name, Input] = {}
    """Labelled sets, by name, on which the recommended model is chosen."""
    test: dict[Name, Input] = {}
    """Labelled sets, by name, that train nothing and choose nothing."""
    classes: dict[str, Words] = {}
    """Each class, with the data sets' names for it. Empty for every class of the source."""
    ignore: Words = []
    """Names whose boxes count in neither loss nor metric."""
    holdout: Annotated[float, Field(gt=0, lt=1)] = 0.15
    """The share of the source that is tested on, where it has no split of its own."""
    holdout_limit: Count | None = None
    """Test on a seeded sample of this many source images."""
    split_seed: Annotated[int, Field(ge=0)] = 0
    """Of splits and samples. Apart from `seed`, so that runs with other seeds share their test images."""
    size: Size = Size()
    scenes: Scenes | None = None
    """The demo's generated data, written to `scenes/`."""


class Depth(Group):
    estimator: str = "geometry"
    """`geometry`, `ramp`, `monodepth2`, a hub model's name, or a folder of depth maps or of a model."""


class Sampler(Group):
    beta: Range | None = (1.0, 3.0)
    """The paper's density, on unitless depth."""
    visibility: Range | None = None
    """In metres, on metric depth. When set, it takes the place of `beta`."""
    airlight: Levels = (150.0, 255.0)
    """The grey level of the haze."""
    curve: Literal["linear", "released"] = "linear"
    """`released` bends the unitless depth as the authors' code does."""

    @model_validator(mode="after")
    def _usable(self) -> "Sampler":
        if self.beta is None and self.visibility is None:
            raise ValueError("set beta or visibility")
        if self.visibility and self.curve != "linear":
            raise ValueError("the released curve goes with beta; set visibility to null or curve to linear")
        return self


class Haze(Sampler):
    share: Share = 0.5
    """Of the training images, hazed before mosaic."""
    mode: Literal["online", "offline"] = "online"
    """Haze afresh at each use, or once, into `haze/`."""


class Weather(Group):
    visibility: Range = (35.0, 200.0)
    """In metres. Depth without a scale uses the paper's beta, 1 to 3, instead."""
    airlight: Levels = (100.0, 240.0)
    """The grey level of the fog, before its tint."""
    share: Share = 0.5
    """Of the source images."""


class CycleGan(Group):
    generator: Literal["published", "veil"] = "veil"
    """`veil` predicts a smooth gain and offset for the image, which keeps its detail after a short training."""
    reduction: Count = 4
    """`veil` only: the networks see images this many times smaller."""
    width: Count = 16
    """Channels of each network's first layer."""
    blocks: Annotated[int, Field(ge=0)] = 2
    """Residual blocks in a generator."""
    crop: Count = 256
    """Side of a training crop, in pixels at working size."""
    batch: Count = 4
    """Crops of each domain in a step."""
    epochs: Positive = 4
    """Passes over the larger domain."""
    steps: tuple[Count, Count] = (1000, 1500)
    """The fewest and the most steps, whatever `epochs` comes to."""
    learning_rate: Positive = 4e-4
    """For the first half of the steps; then it falls to 0."""
    cycle_weight: Annotated[float, Field(ge=0)] = 2.0
    """Of the cycle-consistency loss."""
    identity_weight: Annotated[float, Field(ge=0)] = 0.0
    """Of the identity loss."""


class Detector(Group):
    family: Literal["yolov4", "yolov4-tiny", "faster-rcnn"] = "yolov4"
    """The kind of detector."""
    backbone: str = "resnet18.a1_in1k"
    """`cspdarknet53` for YOLOv4's own, or a timm model."""
    pretrained: bool = True
    """Start a timm backbone from its ImageNet weights."""
    weights: str | None = None
    """A Darknet `.weights` or `.conv.N` file to start from: a path or a URL."""
    neck: Literal["full", "slim"] = "slim"
    """YOLOv4's own neck, or a thinner and shallower one."""
    anchors: Literal["published", "fitted"] = "fitted"
    """`fitted` clusters the source's boxes."""
    assignment: Literal["darknet", "neighbours"] = "neighbours"
    """Which outputs answer for a box. `neighbours` learns sooner."""
    nms_iou: Share = 0.5
    """Boxes of one class that overlap by more are suppressed."""


class Augmentation(Group):
    mosaic: Share = 0.5
    """The chance that a crop is made of four images."""
    scale: Range = (0.6, 1.6)
    """Zoom."""
    stretch: Range = (1.0, 1.0)
    """Of height against width."""
    tilt: Annotated[float, Field(ge=0, le=30)] = 0.0
    """Degrees of roll and of shear."""
    flip: Share = 0.5
    """The chance of a mirror image."""
    exposure: Factor = 1.5
    """Drawn between its inverse and itself."""
    saturation: Factor = 1.5
    """Likewise."""
    contrast: Factor = 1.0
    """Likewise."""
    hue: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    """Of a full turn, either way."""
    grey: Share = 0.0
    """The chance of losing all colour."""
    blur: Share = 0.0
    """The chance of a Gaussian blur."""
    noise: Share = 0.0
    """The chance of sensor noise."""


STRONG = Augmentation(
    scale=(0.4, 2.2), stretch=(0.85, 1.6), tilt=5, exposure=1.6, saturation=1.8, contrast=1.6, hue=0.1,
    grey=0.1, blur=0.3, noise=0.3,
)  # fmt: skip


class Augmentations(Group):
    base: Augmentation = Augmentation()
    strong: Augmentation = STRONG


class Train(Group):
    epochs: Positive = 5
    """Crops drawn for each source image, in a method of length 1."""
    steps: tuple[Count, Count] = (500, 1500)
    """The fewest and the most steps of a method of length 1, whatever `epochs` comes to."""
    batch: Count = 8
    """Labelled crops in a step."""
    crop: tuple[Side, Side] = (384, 288)
    """Width and height in pixels, multiples of 32."""
    optimiser: Literal["adamw", "sgd"] = "adamw"
    """Either warms up over 5 % of the steps, at most 1,000."""
    learning_rate: Positive = 1e-3
    """At its peak."""
    momentum: Annotated[float, Field(gt=0, lt=1)] = 0.9
    """SGD's, or Adam's first beta."""
    weight_decay: Annotated[float, Field(ge=0)] = 0.05
    """On kernels only."""
    freeze_stem: bool = True
    """Keep a pretrained backbone as it is up to stride 4, which saves a third of the time."""


class Adapt(Group):
    weight: Annotated[float, Field(ge=0)] = 0.1
    """Of the domain loss: lambda in Hsu et al."""
    batch: Count = 2
    """Unlabelled crops in a step."""


class Teacher(Group):
    share: Annotated[float, Field(gt=0, lt=1)] = 0.5
    """Of the tiles in a batch that come from the target."""
    rounds: Count = 5
    """How often the teacher labels the target afresh."""
    confident: Share = 0.55
    """A box is taught above this share of its class's best scores."""
    doubtful: Share = 0.3
    """Between this share and that one, it is ignored."""


class Labeller(Group):
    model: str = "facebook/detr-resnet-50"
    """A hub detector's name or folder, for `distilled`."""
    size: Size = Size(short_side=640, long_side=960)
    confident: Share = 0.8
    """A box is taught above this score."""
    doubtful: Share = 0.4
    """Between this score and that one, it is ignored."""


class Method(Group):
    start: Name | None = None
    """The method whose model this one starts from; null for the detector's starting weights."""
    length: Positive = 1.0
    """Its own steps, as a multiple of those that `train` sets."""
    rate: Positive = 1.0
    """Its learning rate, as a multiple of `train.learning_rate`."""
    drops: list[Share] | None = None
    """Shares of its steps at which the rate falls tenfold; null for a cosine."""
    labelled: Annotated[list[Literal["source", "translated", "target-labels"]], Field(min_length=1)] = ["source"]
    """What the detection loss learns from, in equal shares."""
    weighting: Literal["none", "discriminator", "constant"] = "none"
    """Of translated images: none, CycleGAN's importance weights, or their mean."""
    haze: Literal["none", "depth", "random", "ramp", "weather"] = "none"
    """On the source: the `haze` group's, one of its two controls that ignore depth, or the `weather` group's."""
    augmentation: Literal["base", "strong"] = "base"
    """An entry of the `augmentation` group."""
    align: Literal["translated", "target"] | None = None
    """The unlabelled domain with which features are aligned."""
    teacher: bool = False
    """Also learn from the target, as labelled by the averaged detector."""
    labeller: bool = False
    """Add the hub labeller's boxes to the teacher's."""

    @model_validator(mode="after")
    def _coherent(self) -> "Method":
        if self.teacher and not self.start:
            raise ValueError("a teacher needs a trained model; set start")
        if self.labeller and not self.teacher:
            raise ValueError("the labeller's boxes join the teacher's; set teacher to true")
        if self.haze != "none" and "source" not in self.labelled:
            raise ValueError("haze is put on the source; add source to labelled")
        if self.weighting != "none" and "translated" not in self.labelled:
            raise ValueError("only translated images have weights; add translated to labelled")
        return self

    def sets(self) -> list[str]:
        """The sets of images that it trains on."""
        unlabelled = [name for name in (self.align, "target" if self.teacher else None) if name]
        return list(dict.fromkeys([*self.labelled, *unlabelled]))


class Evaluate(Group):
    protocol: Literal["coco", "voc"] = "coco"
    """COCO's 101-point AP, or VOC's all-point AP."""
    threshold: Share = 0.25
    """The score from which precision, recall and the pictures count a box."""
    default: Name | None = None
    """The model to recommend without a val set; null for the most complete method in `compare`."""
    predictions: dict[Name, dict[Name, str]] = {}
    """Rows for other detectors: `{row: {set: predictions file}}`."""


class SourceHaze(Sampler):
    seed: Annotated[int, Field(ge=0)] = 0
    """Its own, so that every run is tested on the same haze."""
    visibilities: list[Count] = [50, 100, 200]
    """In metres, for the plot of AP against visibility. Needs metric depth."""
    visibility_images: Count = 80
    """Test images at each visibility."""


class Report(Group):
    paper: Literal["waymo", "foggy-cityscapes", "kitti-cityscapes"] | None = None
    """The experiment whose published figures stand beside ours."""


class Compute(Group):
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    """`auto`, `cpu`, `cuda` or `cuda:N`. No setting of this group reruns anything."""
    precision: Literal["auto", "float32"] = "auto"
    """`auto` is 16 bits where the hardware has them."""
    cache_gb: Annotated[float, Field(ge=0)] = 2.0
    """Memory for decoded images during training."""
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 60
    """How often a training saves the state from which it would resume."""
    side_by_side: Count | None = None
    """Stages at once; null for one to each GPU, one on a CPU, or eight on a work pool."""
    processes: Count = 1
    """That share each detector's training, under torchrun: one to a GPU."""
    work_pool: str | None = None
    """A Prefect work pool, whose workers run the heavy stages."""


class Mlflow(Group):
    name: Name = "fogline"
    """Of the experiment and the registered model. On a shared server, give each project its own."""


class Params(Group):
    format_version: Literal[1] = 1
    """Of this file."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """Of starting weights, batches and haze."""
    repeats: Annotated[int, Field(ge=1, le=20)] = 1
    """Train each method with this many seeds, and report their mean and spread."""
    compare: Annotated[list[Name], Field(min_length=1), BeforeValidator(_as_list)]
    """The methods to train and report."""
    compute: Compute = Compute()
    data: Data
    depth: Depth = Depth()
    haze: Haze = Haze()
    weather: Weather = Weather()
    cyclegan: CycleGan = CycleGan()
    detector: Detector = Detector()
    train: Train = Train()
    augmentation: Augmentations = Augmentations()
    adapt: Adapt = Adapt()
    teacher: Teacher = Teacher()
    labeller: Labeller = Labeller()
    methods: dict[Name, Method]
    """What each method is made of. Add your own here."""
    source_haze: SourceHaze = SourceHaze()
    evaluate: Evaluate = Evaluate()
    report: Report = Report()
    mlflow: Mlflow = Mlflow()
