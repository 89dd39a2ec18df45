"""Fetches the programs that Clawflow needs and a machine may lack, from conda-forge, into one cache.

Users should not have to install etcd, a Kubernetes API server or tmux before they can try a Flow.
A program that is already cached costs one `stat`; rattler is imported only to download.
"""

import fcntl
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

KUBERNETES = "1.34.3"
OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree`

# Program -> the pinned conda-forge package that holds it.
PACKAGES = {
    "etcd": "etcd==3.4.16",
    "kube-apiserver": f"kubernetes-server=={KUBERNETES}",
    "kube-controller-manager": f"kubernetes-server=={KUBERNETES}",
    "kube-scheduler": f"kubernetes-server=={KUBERNETES}",
    "kubelet": f"kubernetes-server=={KUBERNETES}",
    "kubectl": f"kubernetes-client=={KUBERNETES}",
    "helm": "kubernetes-helm==4.2.0",
    "buildah": "buildah==1.43.0",
    "tmux": "tmux==3.6a",
    "git": "git==2.56.0",
    "git-lfs": "git-lfs==3.7.1",
    "node": "nodejs==24.16.0",
    "npm": "nodejs==24.16.0",
}


class ToolchainError(Exception):
    """A program could not be fetched. The message is meant for the user."""


def cache_dir() -> Path:
    """The folder for everything that Clawflow downloads."""
    return Path(os.environ.get("CLAWFLOW_CACHE") or Path.home() / ".cache" / "clawflow").absolute()


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """Return the cache's folder `name`, which `build` fills the first time.

    Of several processes one builds and the rest wait. An interrupted build is started over. The folder
    is built in place, because installers write its path into the files they install.
    """
    folder = cache_dir() / name
    complete = folder / ".complete"
    if complete.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            complete.touch()
    return folder


def fetch(*specs: str) -> Path:
    """Return a prefix (with `bin/`) that holds these conda-forge packages, such as `nodejs==24.16.0`."""
    return cached(f"conda/{_prefix_name(specs)}", lambda prefix: _install(specs, prefix))


def program(name: str) -> Path:
    """The path of the pinned build of a program in `PACKAGES`."""
    return fetch(PACKAGES[name]) / "bin" / name


def ensure_on_path(*names: str) -> None:
    """Fetch whichever of these programs the machine lacks or has too old, and put it on our PATH."""
    for name in names:
        if shutil.which(name) is None or (name == "git" and _git_version() < OLDEST_GIT):
            os.environ["PATH"] = f"{_alone(name)}{os.pathsep}{os.environ.get('PATH', os.defpath)}"


def path_with(name: str, path: str) -> str:
    """A PATH on which a program will be found once `ensure_on_path` has fetched it, if `path` lacks it."""
    return path if shutil.which(name, path=path) else f"{path}{os.pathsep}{cache_dir() / _alone_name(name)}"


def _alone(name: str) -> Path:
    """A folder with just this program, so that its package's openssl or perl hide none of the user's."""
    path = program(name)
    return cached(_alone_name(name), lambda folder: (folder / name).symlink_to(path))


def _alone_name(name: str) -> str:
    return f"bin/{_prefix_name((PACKAGES[name],))}-{name}"


def _prefix_name(specs: tuple[str, ...]) -> str:
    label = re.sub(r"[^\w.]+", "-", specs[0])
    digest = hashlib.sha256(repr((sorted(specs), sys.platform, platform.machine())).encode()).hexdigest()
    return f"{label}-{digest[:8]}"


def _git_version() -> tuple[int, ...]:
    printed = subprocess.run(["git", "version"], capture_output=True, text=True, check=False).stdout
    return tuple(map(int, re.findall(r"\d+", printed)[:2]))


def _install(specs: tuple[str, ...], prefix: Path) -> None:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    import rattler

    async def download() -> None:
        channel = os.environ.get("CLAWFLOW_CONDA_CHANNEL", "conda-forge")
        records = await rattler.solve(
            [channel],
            specs,
            gateway=rattler.Gateway(cache_dir=cache_dir() / "conda" / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache_dir() / "conda" / "pkgs", show_progress=False)

    wanted = ", ".join(specs)
    print(f"Fetching {wanted} from conda-forge (once) ...", file=sys.stderr, flush=True)
    try:
        # In a thread, because the caller may already be inside an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, download()).result()
    except Exception as error:  # rattler's errors share no base class
        raise ToolchainError(
            f"Could not fetch {wanted} for {sys.platform}/{platform.machine()}: {error}\n"
            "Check the network, or set CLAWFLOW_CONDA_CHANNEL to the URL of a conda-forge mirror."
        ) from error
