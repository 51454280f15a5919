"""The type and range of every setting. The defaults are in configs/."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

Share = Annotated[float, Field(ge=0, le=1)]
Several = Annotated[int, Field(ge=2)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Train(Section):
    images: PositiveInt
    batch_size: PositiveInt
    optimizer: Literal["muon", "adam"]
    lr: PositiveFloat
    muon_lr: PositiveFloat
    weight_decay: NonNegativeFloat
    warmup: Share
    decay: Literal["constant", "linear", "cosine"]
    clip: Annotated[float, Field(gt=1)] | None
    ema_half_life: NonNegativeFloat
    ema_ramp: PositiveFloat
    time_sampling: Literal["importance", "uniform"]
    augment: Share
    precision: Literal["auto", "bfloat16", "float32"]
    validations: PositiveInt
    validation_draws: PositiveInt

    @property
    def steps(self) -> int:
        return -(-self.images // self.batch_size)


class Eval(Section):
    examples: Several | None
    draws: PositiveInt
    ode_examples: Several | None
    ode_tolerance: Annotated[float, Field(ge=1e-7, le=1e-2)]
    ode_max_calls: PositiveInt
    importance_samples: PositiveInt
    samples: Annotated[int, Field(ge=8, le=10_000_000)]
    fid_mode: Literal["legacy_tensorflow", "clean", "legacy_pytorch"]
    features: Literal["pixels", "inception", "dinov2"]
    dinov2_reference: Several | None = None  # run requests stored by 0.1.0 lack it


class Runtime(Section):
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
    micro_batch: PositiveInt | None
    eval_batch: PositiveInt | None
    checkpoint_seconds: NonNegativeFloat
    compile: Literal["none", "kernels", "cuda_graphs"] = "none"  # run requests stored by 0.1.0 lack it


class Local(Section):
    name: Literal["local"]


class Slurm(Section):
    name: Literal["slurm"]
    site: str | None
    partition: str | None
    account: str | None
    qos: str | None
    constraint: str | None
    nodes: PositiveInt
    gpus: NonNegativeInt
    tasks: PositiveInt | None
    cpus: PositiveInt | None
    minutes: PositiveInt | None
    memory: str | None
    array_width: PositiveInt
    signal_seconds: PositiveInt
    max_requeues: NonNegativeInt
    setup: list[str]
    sbatch: dict[str, Any]
    report: dict[str, Any]


class Cache(Section):
    """Where downloads live, and whether this process may make them."""

    folder: Path
    mirror: str | None = None
    download: bool = True


class Config(Section):
    """One cell of a sweep, fully resolved."""

    method_name: str
    dataset_name: str
    net_name: str
    budget: str
    method: dict[str, Any]
    dataset: dict[str, Any]
    net: dict[str, Any]
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    results_dir: Path
    cache_dir: Path
    mirror: str | None
    metrics: list[str]
    sampler: str
    nfe: Annotated[int, Field(ge=3)]
    train: Train
    eval: Eval
    runtime: Runtime
    launcher: Annotated[Local | Slurm, Field(discriminator="name")]

    def cache(self, download: bool = True) -> Cache:
        return Cache(folder=self.cache_dir, mirror=self.mirror, download=download)
