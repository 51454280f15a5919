"""Downloads that count as present only when whole and right."""

from dataclasses import dataclass
from pathlib import Path

import pooch
from filelock import FileLock

from bench.cli import log
from bench.config import Cache
from bench.errors import UserError
from bench.files import atomic


@dataclass(frozen=True)
class Asset:
    url: str
    folder: str  # within the cache
    checksum: str | None  # "algorithm:digits"; the first digits suffice where only those are published

    @property
    def filename(self) -> str:
        return self.url.rpartition("/")[2]


def matches(path: Path, checksum: str | None) -> bool:
    if checksum is None or not path.is_file():
        return path.is_file()
    algorithm, digits = checksum.split(":")
    return pooch.file_hash(str(path), algorithm).startswith(digits)


def lock(folder: Path) -> FileLock:
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".lock", is_singleton=True)


def fetch(asset: Asset, cache: Cache) -> Path:
    path = cache.folder / asset.folder / asset.filename
    if matches(path, asset.checksum):
        return path
    url = f"{cache.mirror.rstrip('/')}/{asset.filename}" if cache.mirror else asset.url
    state = f"has the wrong checksum (expected {asset.checksum})" if path.exists() else "is missing"
    remedy = f"Download {url} by hand and put it at {path}"
    if not cache.download:
        raise UserError(f"{asset.filename} {state}, and jobs never download. Run python -m bench.prepare. Or: {remedy}")
    with lock(path.parent):
        if not matches(path, asset.checksum):  # another process may have fetched it meanwhile
            log.info("Downloading %s", url)
            try:
                with atomic(path) as temporary:
                    pooch.HTTPDownloader(progressbar=True, timeout=30)(url, str(temporary), None)
                    if not matches(temporary, asset.checksum):
                        raise OSError("what arrived has the wrong checksum")
            except OSError as error:
                raise UserError(f"{asset.filename} {state}, and its download failed: {error}\n{remedy}") from error
    return path
