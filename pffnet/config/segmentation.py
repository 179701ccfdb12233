"""The schema of a segmentation config. Each field's docstring is its entry in `docs/config.md`."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from pffnet.config.section import NULLS, AbsolutePath, OneOrMore, Section

MAX_CLASSES = 255  # a mask is a palette PNG, and 255 marks void

Text = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int) else value)]


def _colour(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) == 3:
        value = "#" + bytes(int(channel) for channel in value).hex()
    if not (isinstance(value, str) and re.fullmatch("#[0-9a-fA-F]{6}", value)):
        raise ValueError(f'{value!r} is not a colour such as "#3C1098"')
    return value.upper()


Colour = Annotated[str, BeforeValidator(_colour)]


class ClassEntry(Section):
    """One class."""

    name: Annotated[Text, Field(min_length=1)]
    values: Annotated[list[Text], OneOrMore] = []
    color: Colour | None = None


class Data(Section):
    """Where the images are, and what their labels mean."""

    root: AbsolutePath
    """The data folder."""
    images: str | None = None
    """Image pattern under `root`, such as `photos/{split}/{name}.jpg`. Default: found from the layout."""
    masks: str | None = None
    """Mask pattern with the same `{fields}`, such as `truth/{split}/{name}_gt.png`."""
    annotations: str | None = None
    """Pattern of the COCO or LabelMe files to read, where the folder holds several kinds."""
    classes: Annotated[list[ClassEntry], Field(min_length=2, max_length=MAX_CLASSES)] | None = None
    """Names in index order, or `name: values`, where values are mask values, colours or label names."""
    ignore: Annotated[list[Text], OneOrMore] = []
    """Mask values, colours or label names that are void: neither trained on nor scored."""
    unlabelled: Literal["skip", "background"] = "skip"
    """An image with no label file is reported and left out, or trained on as all background."""
    exclude: Annotated[list[str], OneOrMore] = []
    """Patterns of files or folders under `root` to leave out."""
    instances: Literal["classes", "foreground", "border"] | None = None
    """For masks that number objects: keep the values as classes, merge them, or merge them and add a border class."""
    bands: Annotated[list[PositiveInt], OneOrMore] = []
    """The bands to use, counted from 1. Default: all."""
    scale: Annotated[float, Field(gt=0, le=8)] | None = None
    """Images are resized by this before the network, in training and prediction. Default: from their size."""
    val_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share held out when the data has no validation split."""
    group: str | None = None
    """A regular expression on each image's path. Images with the same match stay on one side of that split."""

    @field_validator("classes", mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        numbered = isinstance(given, dict) and all(str(k).isdecimal() and isinstance(v, str) for k, v in given.items())
        if numbered and not all(name.isdecimal() or name.startswith("#") for name in given.values()):
            return [{"name": name, "values": value} for value, name in given.items()]  # 0: road
        if isinstance(given, dict):
            given = [{name: values} for name, values in given.items()]
        return [_class_entry(entry) for entry in given] if isinstance(given, list | tuple) else given

    @field_validator("group")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from error
        return pattern

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.images is None) != (self.masks is None):
            raise ValueError("give both images and masks, or neither")
        names = [entry.name for entry in self.classes or []]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the class {repeated[0]!r} is listed twice. To merge values, write `name: [1, 2]`")
        return self


def _class_entry(entry: Any) -> Any:
    if isinstance(entry, str | int):
        return {"name": entry}
    if isinstance(entry, dict) and len(entry) == 1 and "name" not in entry:
        [(name, values)] = entry.items()
        return {"name": name, **values} if isinstance(values, dict) else {"name": name, "values": values}
    return entry


class Architecture(Section):
    """The keyword arguments of `PFFNet`."""

    backbone: str = "resnet50"
    """Any timm model with features at strides 4, 8, 16 and 32."""
    weights: str = "imagenet"
    """The backbone's start: `imagenet`, `none` (random), or a local weights file."""
    edges: Literal["gat", "gatv2", "dot", "gcn", "none"] = "gat"
    """How edges are scored. `none` is bilinear upsampling, with no graph."""
    adjacency: Literal["learned", "fixed"] = "learned"
    """Whether the image decides which edges exist, or distance alone."""
    levels: Annotated[list[int], OneOrMore] = [16, 8, 4, 2]
    """The strides fused by a graph. The others are upsampled bilinearly."""
    widths: Annotated[list[Annotated[int, Field(gt=0, le=2048)]], Field(min_length=4, max_length=4)] = [
        64,
        96,
        128,
        192,
    ]
    """Channels at strides 4, 8, 16 and 32."""
    head_width: Annotated[int, Field(gt=0, le=2048)] = 24
    """Channels at stride 2, before the classifier."""
    heads: PositiveInt = 2
    """Attention heads."""
    hubs: Annotated[int, Field(ge=0, le=256)] = 16
    """Nodes pooled from the whole coarse level: 0 or a square number."""
    key_width: Annotated[int, Field(gt=0, le=256)] = 16
    """Channels of the adjacency's queries and keys."""

    @field_validator("weights", mode="before")
    @classmethod
    def _weights(cls, given: Any) -> str:
        if given == "":
            raise ValueError("is empty. Give imagenet, none or a weights file")
        return "none" if given in (*NULLS, None, "None", "random") else str(given)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if math.isqrt(self.hubs) ** 2 != self.hubs:
            raise ValueError(f"hubs must be 0 or a square number, not {self.hubs}")
        if any(width % self.heads for width in self.widths[:3]):
            raise ValueError(f"heads ({self.heads}) must divide the first three widths ({self.widths[:3]})")
        if not set(self.levels) <= {16, 8, 4, 2}:
            raise ValueError(f"levels must be among 16, 8, 4 and 2, not {self.levels}")
        return self


class Model(Architecture):
    """The network and its starting point."""

    frozen: Annotated[int, Field(ge=0, le=5)] = 2
    """Pretrained levels left untrained: 2 is a ResNet's stem and `layer1`. None are with more than 3 bands."""
    init_from: AbsolutePath | None = None
    """An earlier run to fine-tune. Its architecture is taken over; classes are matched by name."""

    def architecture(self) -> dict[str, Any]:
        return self.model_dump(include=set(Architecture.model_fields))


class Loss(Section):
    """The weight of each term."""

    cross_entropy: NonNegativeFloat = 1.0
    """Cross-entropy."""
    dice: NonNegativeFloat = 1.0
    """Dice, over the classes in the batch."""
    lovasz: NonNegativeFloat = 0.0
    """Lovász-softmax, a surrogate for IoU."""
    auxiliary: NonNegativeFloat = 0.4
    """The same loss on classifiers at strides 16 and 8, which exist only while training."""
    balance: bool = True
    """Weight the cross-entropy by `1 / ln(1.1 + class share)`."""


class Train(Section):
    """The schedule and the recipe."""

    steps: PositiveInt | None = None
    """Optimiser steps. Default: from the amount of data."""
    epochs: PositiveInt | None = None
    """Passes over the training images, instead of `steps`."""
    minutes: PositiveFloat | None = None
    """A time budget, instead of `steps`."""
    batch_size: Annotated[int, Field(gt=0, le=4096)] = 4
    """Crops in a step, over all processes together."""
    accumulate: PositiveInt = 1
    """Passes into which a step's batch is cut, to need less memory. Each has its own batch statistics and Dice."""
    crop: Annotated[int, Field(ge=16, le=4096)] | None = None
    """The side of a training crop. Default: from the images' size."""
    optimiser: Literal["muon", "adamw"] = "muon"
    """For the matrices after the backbone. AdamW trains all else."""
    lr: PositiveFloat = 1e-3
    """The backbone's peak learning rate."""
    decoder_lr_factor: PositiveFloat = 6.0
    """The fusion blocks and the head start untrained, and learn this many times as fast."""
    weight_decay: NonNegativeFloat = 0.01
    """Decoupled from the gradient, and on weight matrices only."""
    warmup: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The first share of steps, over which the rate rises."""
    cooldown: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The last share of steps, over which the rate falls linearly. With 1, it falls from the end of the warm-up."""
    settle: Annotated[float, Field(ge=0, le=1)] | None = None
    """The last share of steps in which batch norm's statistics are fixed. Default: 0.25 below 8 crops a pass."""
    loss: Loss = Loss()
    augment: Literal["photo", "overhead", "microscope", "none"] = "photo"
    """`photo` mirrors, zooms and changes the light. `overhead` and `microscope` also turn the image."""
    zoom: tuple[PositiveFloat, PositiveFloat] = (0.75, 1.5)
    """The range of the random zoom."""
    rare_crops: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The share of crops placed on a class that is rare in the set."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Fixes the starting weights, the sample order and the augmentation."""
    validations: PositiveInt = 4
    """How many times the run is validated, the last step included."""
    device: str = "auto"
    """`auto`, `cpu`, `mps`, `cuda` or `cuda:N`."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """`auto` is mixed precision where the hardware gains from it."""
    compile: bool = False
    """Run the model and the loss through `torch.compile`. The first step then takes minutes."""
    cuda_graph: bool = False
    """On one GPU, record a step's kernels once and replay them. Your own module must not branch on its input."""
    workers: Annotated[int, Field(ge=0, le=256)] | None = None
    """Loading processes. Default: none on a CPU, up to 8 on a GPU."""
    cache_gb: NonNegativeFloat = 8
    """The most temporary disk space for decoded copies of large images."""
    tensorboard: bool = False
    """Also log to TensorBoard, in the run folder. Needs the `tensorboard` extra."""

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if sum(length is not None for length in (self.steps, self.epochs, self.minutes)) > 1:
            raise ValueError("give only one of steps, epochs and minutes")
        if self.zoom[0] > self.zoom[1]:
            raise ValueError("zoom must be [smallest, largest]")
        return self


class SegmentationConfig(Section):
    """A whole segmentation config."""

    task: Literal["segmentation"] = "segmentation"
    data: Data
    model: Model = Model()
    train: Train = Train()
