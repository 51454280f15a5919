"""Reading a folder of 8-bit images of one size."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from bench.data.raw import Raw, check_size
from bench.errors import UserError

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm")


def _pixels(path: Path, label: str, count: int) -> np.ndarray:
    """(H, W, 1) if the image is grey, however it was saved, and otherwise (H, W, 3)."""
    try:
        with Image.open(path) as image:
            check_size(path.parent.name, count, image.width * image.height * min(3, len(image.getbands())))
            if image.mode.startswith(("I", "F")):
                raise UserError(f"{label} has more than 8 bits a pixel. Convert it, or save the values as .npy.")
            pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))
    except (OSError, Image.DecompressionBombError) as error:
        raise UserError(f"Cannot read {label}: {error}. Replace or remove it.") from error
    if pixels[..., 3].min() < 255:
        raise UserError(f"{label} has transparent pixels. Flatten it onto a background.")
    return pixels[..., : 1 if (pixels[..., :3] == pixels[..., :1]).all() else 3].copy()


def read(folder: Path) -> Raw:
    relative = (path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    names = sorted(
        (p for p in relative if not any(part.startswith(".") for part in p.parts)), key=lambda p: str(p).lower()
    )
    if not names:
        raise UserError(f"The folder {folder.name} holds no images ({', '.join(SUFFIXES)}).")
    images: list[np.ndarray] = []
    for name in names:
        images.append(_pixels(folder / name, f"{folder.name}/{name}", len(names)))
        if images[-1].shape[:2] != images[0].shape[:2]:
            first, this = (f"{image.shape[1]}x{image.shape[0]}" for image in (images[0], images[-1]))
            raise UserError(f"{folder.name}/{name} is {this}, but {names[0]} is {first}. Give all images one size.")
    shape = max(image.shape for image in images)
    values = np.stack([np.broadcast_to(image, shape) for image in images])
    return Raw(folder.name, values, lambda index: str(names[index]), layout="image")
