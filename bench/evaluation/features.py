"""Feature networks. Only weights with the published checksum are ever called Inception."""

import importlib.util
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from bench import devices
from bench.config import Cache
from bench.data.download import Asset, fetch
from bench.errors import UserError
from bench.nets.operations import project

TORCHSCRIPT = Asset(
    "https://nvlabs-fi-cdn.nvidia.com/stylegan2-ada-pytorch/pretrained/metrics/inception-2015-12-05.pt",
    "inception",
    "sha256:f58cb9b6ec323ed63459aa4fb441fe750cfe39fafad6da5cb504a16f19e958f4",
)
STATE_DICT = Asset(
    "https://github.com/mseitzer/pytorch-fid/releases/download/fid_weights/pt_inception-2015-12-05-6726825d.pth",
    "inception/checkpoints",  # where torch.hub looks
    "sha256:6726825d",
)
DINOV2 = "facebook/dinov2-small"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
IMAGES_AT_ONCE = 50

Extractor = Callable[[np.ndarray], np.ndarray]
"""From uint8 images (N, H, W, 1 or 3) to float32 features (N, F)."""


def _dinov2_folder(cache: Cache) -> Path:
    if importlib.util.find_spec("transformers") is None:
        raise UserError('DINOv2 features need the transformers package. In the clone, run: pip install ".[dinov2]"')
    from huggingface_hub import snapshot_download

    folder, files = cache.folder / "dinov2-small", ["config.json", "model.safetensors"]
    if not all((folder / name).exists() for name in files):
        remedy = f"Run python -m bench.prepare where huggingface.co is reachable, or put {files} in {folder}."
        if not cache.download:
            raise UserError(f"{DINOV2} is missing, and jobs never download. {remedy}")
        try:
            snapshot_download(DINOV2, local_dir=folder, allow_patterns=files)
        except Exception as error:  # the hub's errors share no narrower base
            raise UserError(f"Cannot download {DINOV2}: {error}\n{remedy}") from error
    return folder


def weights(name: str, cache: Cache) -> Path:
    """The files of a feature network, named "dinov2" or "inception-<FID mode>", fetched if need be."""
    if name == "dinov2":
        return _dinov2_folder(cache)
    return fetch(STATE_DICT if name == "inception-legacy_pytorch" else TORCHSCRIPT, cache)


def _dinov2(folder: Path, device: torch.device) -> Callable[[np.ndarray], torch.Tensor]:
    from transformers import Dinov2Model

    model = Dinov2Model.from_pretrained(folder).to(device).eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):  # twice as fast on AMD's CPUs
            layer.forward = partial(project, weight=layer.weight, bias=layer.bias)  # type: ignore[assignment]
    mean, std = (torch.tensor(values, device=device)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))

    def embed(images: np.ndarray) -> torch.Tensor:
        pixels = torch.from_numpy(images).to(device).permute(0, 3, 1, 2) / 255
        resized = F.interpolate(pixels, (224, 224), mode="bicubic", antialias=True).clamp(0, 1)
        return model((resized - mean) / std).pooler_output

    return embed


def _inception(mode: str, path: Path, device: torch.device) -> Callable[[np.ndarray], torch.Tensor]:
    from cleanfid.inception_pytorch import InceptionV3
    from cleanfid.inception_torchscript import InceptionV3W
    from cleanfid.resize import build_resizer

    with warnings.catch_warnings():  # clean-fid uses deprecated calls, and one resizer would mute all warnings
        warnings.simplefilter("ignore")
        resize = build_resizer(mode)
        if mode == "legacy_pytorch":
            torch.hub.set_dir(path.parent.parent)
            model = InceptionV3(output_blocks=[3], resize_input=False)
        else:
            model = InceptionV3W(str(path.parent), download=False, resize_inside=mode == "legacy_tensorflow")
    model.to(device).eval()

    def embed(images: np.ndarray) -> torch.Tensor:
        pixels = torch.from_numpy(np.stack([resize(image) for image in images])).to(device).permute(0, 3, 1, 2).float()
        return model(pixels / 255)[0].flatten(1) if mode == "legacy_pytorch" else model(pixels)

    return embed


def extractor(name: str, cache: Cache, device: torch.device) -> Extractor:
    path = weights(name, cache)
    embed = _dinov2(path, device) if name == "dinov2" else _inception(name.removeprefix("inception-"), path, device)

    @torch.no_grad()
    def extract(images: np.ndarray) -> np.ndarray:
        colour = images.repeat(3 // images.shape[-1], axis=-1)
        with devices.true_float32():
            parts = [embed(colour[start : start + IMAGES_AT_ONCE]) for start in range(0, len(colour), IMAGES_AT_ONCE)]
        return torch.cat(parts).cpu().numpy()

    return extract
