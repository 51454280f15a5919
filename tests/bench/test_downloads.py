import gzip
import hashlib
import http.server
import io
import pickle
import struct
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest
from torchvision.datasets import CIFAR10, MNIST

from bench import prepare, run
from bench.config import Cache
from bench.data import builtin
from bench.data.download import Asset, fetch
from bench.errors import UserError

RANDOM = np.random.RandomState(0)


@pytest.fixture
def mirror():
    """A server on loopback with `files`. Those named in `cut` stop half way."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path[1:]
            server.requests.append(name)
            content = server.files.get(name, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if name in server.cut else content)

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.cut, server.requests = {}, set(), []
        server.cache = Cache(folder=Path.cwd() / "cache", mirror=f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def md5(content):
    return hashlib.md5(content).hexdigest()


@pytest.mark.parametrize("fault", ["missing", "cut", "wrong"])
def test_a_failed_download_names_the_remedy_and_never_counts_as_present(mirror, fault):
    content = bytes(range(256)) * 99
    asset = Asset("https://example.invalid/data.bin", "set", f"md5:{md5(content)}")
    mirror.files["data.bin"] = {"missing": b"", "cut": content, "wrong": content[1:]}[fault]
    mirror.cut = {"data.bin"} if fault == "cut" else set()
    with pytest.raises(
        UserError, match=rf"Download {mirror.cache.mirror}/data.bin by hand and put it at .*set/data.bin"
    ):
        fetch(asset, mirror.cache)
    assert [path.name for path in Path("cache/set").iterdir()] in ([], [".lock"])
    mirror.files["data.bin"], mirror.cut = content, set()
    assert fetch(asset, mirror.cache).read_bytes() == fetch(asset, mirror.cache).read_bytes() == content
    assert len(mirror.requests) == 2


def test_jobs_never_download(mirror):
    with pytest.raises(UserError, match=r"bench\.prepare"):
        builtin.binarized_mnist(mirror.cache.model_copy(update={"download": False}))
    assert not mirror.requests


def test_another_binarisation_is_never_taken_for_the_static_one(mirror):
    path = Path("cache/binarized_mnist/binarized_mnist_train.amat")
    path.parent.mkdir(parents=True)
    path.write_text(" ".join("0" * 784) + "\n")
    with pytest.raises(UserError, match="wrong checksum"):
        builtin.binarized_mnist(mirror.cache)
    assert path.exists()


def test_prepare_fetches_binarized_mnist(mirror, monkeypatch):
    splits, assets = RANDOM.randint(2, size=(3, 5, 784)), []
    for asset, images in zip(builtin.BINARIZED_MNIST, splits, strict=True):
        mirror.files[asset.filename] = "".join(" ".join(map(str, row)) + "\n" for row in images).encode()
        assets.append(Asset(asset.url, asset.folder, f"md5:{md5(mirror.files[asset.filename])}"))
    monkeypatch.setattr(builtin, "BINARIZED_MNIST", assets)
    assert prepare.main(["dataset=binarized_mnist", f"mirror='{mirror.cache.mirror}'"]) == 0
    data = builtin.binarized_mnist(mirror.cache.model_copy(update={"download": False}))
    np.testing.assert_array_equal([data.train, data.valid, data.test], splits)


def test_mnist_mends_a_cut_off_extraction(mirror, monkeypatch):
    images = RANDOM.randint(256, size=(1010, 28, 28)).astype(np.uint8)
    idx = struct.pack(">4i", 2051, *images.shape) + images.tobytes()
    mirror.files = {f"{name}.gz": gzip.compress(idx, 1) for name in builtin.MNIST_UNPACKED}
    monkeypatch.setattr(builtin, "MNIST_UNPACKED", dict.fromkeys(builtin.MNIST_UNPACKED, f"md5:{md5(idx)}"))
    monkeypatch.setattr(MNIST, "resources", [(name, md5(content)) for name, content in mirror.files.items()])
    data = builtin.mnist(mirror.cache)
    assert (len(data.train), len(data.valid)) == (10, 1000)
    np.testing.assert_array_equal(data.test, images.reshape(-1, 784))
    Path("cache/MNIST/raw/t10k-images-idx3-ubyte").write_bytes(idx[:999])
    assert builtin.mnist(mirror.cache).fingerprint == data.fingerprint and len(mirror.requests) == 2


def test_cifar10_keeps_every_training_image_for_reference(mirror, monkeypatch):
    images = RANDOM.randint(256, size=(1010, 3, 32, 32)).astype(np.uint8)
    batch = pickle.dumps({"data": images.reshape(-1, 3072), "labels": [0] * 1010})
    members, archive = {"train": batch, "test": batch, "meta": pickle.dumps({"names": ["a"]})}, io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(f"{CIFAR10.base_folder}/{name}")
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    mirror.files[CIFAR10.filename] = archive.getvalue()
    monkeypatch.setattr(CIFAR10, "tgz_md5", md5(archive.getvalue()))
    monkeypatch.setattr(CIFAR10, "train_list", [["train", md5(batch)]])
    monkeypatch.setattr(CIFAR10, "test_list", [["test", md5(batch)]])
    monkeypatch.setattr(CIFAR10, "meta", {"filename": "meta", "key": "names", "md5": md5(members["meta"])})
    data = builtin.cifar10(mirror.cache)
    np.testing.assert_array_equal(data.to_bytes(data.test), images.transpose(0, 2, 3, 1))
    assert sorted(map(bytes, data.reference)) == sorted(map(bytes, data.test))


def test_missing_fid_weights_stop_the_run_before_training(mirror, bits):
    with pytest.raises(UserError, match=r"inception-2015-12-05.pt is missing(?s:.*)by hand"):
        run.main([*bits, "metrics=[fid]", f"mirror='{mirror.cache.mirror}'"])
    mirror.files["inception-2015-12-05.pt"] = b"some other network"
    with pytest.raises(UserError, match="wrong checksum"):
        run.main([*bits, "metrics=[fid]", f"mirror='{mirror.cache.mirror}'"])
    assert not Path("results").exists()
