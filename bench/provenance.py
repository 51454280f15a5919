"""Where a record came from."""

import hashlib
import platform
import shutil
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent


def _commit() -> str | None:
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None


@cache
def software() -> dict[str, Any]:
    """The code is hashed too, because a queued job imports whatever is there when it starts."""
    parts = ("methods", "bench/nets", "bench/training", "bench/evaluation")
    sources = [path for part in parts for path in sorted((ROOT / part).glob("*.py"))]
    return {
        "commit": _commit(),
        "code": hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12],
        "python": platform.python_version(),
        **{name: version(name) for name in ("torch", "numpy", "scipy", "torchdiffeq")},
    }
