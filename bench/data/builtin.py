"""The standard image data sets. Each loader imports its library itself, because those imports take seconds."""

from pathlib import Path

import numpy as np

from bench.config import Cache
from bench.data.dataset import Dataset, subset
from bench.data.download import Asset, fetch, lock, matches

_STATIC = "http://www.cs.toronto.edu/~larocheh/public/datasets/binarized_mnist/binarized_mnist_"
BINARIZED_MNIST = [
    Asset(f"{_STATIC}{split}.amat", "binarized_mnist", f"sha256:{checksum}")
    for split, checksum in [
        ("train", "ad693b29f94c14277b095f5238ddefbbdaaae0939789dd2f4f0205278cee3e4d"),
        ("valid", "1de3d397c40fe8eeb33dafd4099a1f665ec01e96d9be234aaeeac8a34930e2e2"),
        ("test", "e6687bfea3f820c174f33b7865140b2a2dd2930ef786f35d45795fc193b5ab2c"),
    ]
]
# torchvision checks the archives but not what it unpacks from them.
MNIST_UNPACKED = {
    "train-images-idx3-ubyte": "md5:6bbc9ace898e44ae57da46a324031adb",
    "t10k-images-idx3-ubyte": "md5:2646ac647ad5339dbf082846283269ea",
}
HELD_OUT = 1000  # training images kept for validation, where none are published


def _images(name: str, levels: int, shape: tuple[int, ...], *splits: np.ndarray) -> Dataset:
    train, valid, test = (split.reshape(len(split), -1).astype(np.uint8) for split in splits)
    return Dataset(name, "binary" if levels == 2 else "quantized", levels, "image", shape, train, valid, test)


def _hold_out(train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shuffled = subset(train, None)
    return shuffled[HELD_OUT:], shuffled[:HELD_OUT]


def digits(cache: Cache) -> Dataset:
    from sklearn.datasets import load_digits

    test, valid, train = np.split(subset(load_digits().data, None), [180, 360])
    return _images("digits", 17, (8, 8, 1), train, valid, test)


def _read_amat(path: Path) -> np.ndarray:
    """The checksum has fixed the layout: 784 digits a line, each followed by one character."""
    return np.fromfile(path, np.uint8)[::2].reshape(-1, 784) - ord("0")


def binarized_mnist(cache: Cache) -> Dataset:
    return _images("binarized_mnist", 2, (28, 28, 1), *(_read_amat(fetch(asset, cache)) for asset in BINARIZED_MNIST))


def mnist(cache: Cache) -> Dataset:
    from torchvision.datasets.mnist import MNIST, read_image_file
    from torchvision.datasets.utils import extract_archive

    folder, splits = cache.folder / "MNIST/raw", []
    for name, checksum in MNIST_UNPACKED.items():
        if not matches(folder / name, checksum):
            url = f"https://ossci-datasets.s3.amazonaws.com/mnist/{name}.gz"
            archive = fetch(Asset(url, "MNIST/raw", f"md5:{dict(MNIST.resources)[f'{name}.gz']}"), cache)
            with lock(folder):
                if not matches(folder / name, checksum):
                    extract_archive(archive)
        splits.append(read_image_file(str(folder / name)).numpy())
    return _images("mnist", 256, (28, 28, 1), *_hold_out(splits[0]), splits[1])


def cifar10(cache: Cache) -> Dataset:
    from torchvision.datasets import CIFAR10
    from torchvision.datasets.utils import extract_archive

    folder = cache.folder / "cifar10"
    files = [*CIFAR10.train_list, *CIFAR10.test_list, (CIFAR10.meta["filename"], CIFAR10.meta["md5"])]

    def unpacked() -> bool:
        return all(matches(folder / CIFAR10.base_folder / name, f"md5:{checksum}") for name, checksum in files)

    if not unpacked():
        archive = fetch(Asset(CIFAR10.url, "cifar10", f"md5:{CIFAR10.tgz_md5}"), cache)
        with lock(folder):
            if not unpacked():
                extract_archive(archive)
    train, test = (CIFAR10(folder, train=train).data for train in (True, False))
    return _images("cifar10", 256, (32, 32, 3), *_hold_out(train), test)
