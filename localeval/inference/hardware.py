"""What this machine has, found without loading torch into this process."""

import ctypes
import gc
import logging
import os
import shutil
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from localeval.inference.machine_report import ask_gpus, driver_version, list_gpus
from localeval.inference.torch_build import OLDEST_CAPABILITY, TorchBuild, newest_cuda, oldest_driver

logger = logging.getLogger(__name__)

Value = TypeVar("Value")

WIDENED = ("float32", "int8", "int7")  # The precisions in which a CPU does all else in float32.
VLLM_GLIBC = (2, 31)  # On x86, for the wheel of its llguidance.
_DEVICE_FILES = ("/dev/nvidiactl", "/dev/dxg")  # A container or WSL may have a GPU and no nvidia-smi.


@dataclass(frozen=True)
class Gpu:
    name: str
    memory_gb: float
    compute_capability: float


@dataclass(frozen=True)
class Access:
    """The GPUs that one build of torch can use. If it is a GPU build and cannot use those that are here, why not."""

    gpus: tuple[Gpu, ...] = ()
    obstacle: str | None = None
    fix: str = ""


@cache
def gpus() -> tuple[Gpu, ...]:
    """The GPUs that this process may see, with their total memory, whether or not torch can use them."""
    return vllm_access().gpus or torch_access().gpus or _listed()


@cache
def torch_access() -> Access:
    """For models in this process."""
    build = TorchBuild.here()
    return _access(build) if build else Access()


@cache
def vllm_access() -> Access:
    """vLLM may be in another environment, with another torch. If that cannot be found, the listing is trusted."""
    executable = vllm_executable()
    build = TorchBuild.beside(Path(executable)) if executable else None
    return _access(build) if build else Access(_listed() or torch_access().gpus)


@cache
def _listed() -> tuple[Gpu, ...]:
    return tuple(Gpu(**gpu) for gpu in _visible({(gpu.pop("index"), gpu.pop("uuid")): gpu for gpu in list_gpus()}))


@cache
def _access(build: TorchBuild) -> Access:
    """Asking torch takes seconds, so it is done only where there may be a GPU and the listing leaves a doubt."""
    if not (build.cuda or build.rocm) or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return Access()
    listed, driver = _listed(), driver_version()
    if build.cuda and not (listed or driver or any(Path(name).exists() for name in _DEVICE_FILES)):
        return Access()
    old_driver = newest_cuda(driver) < build.cuda
    plain = listed and all(gpu.memory_gb and gpu.compute_capability >= OLDEST_CAPABILITY for gpu in listed)
    # A card that is divided by MIG is listed with the memory of the whole.
    if build.cuda and plain and not old_driver and ["Enabled"] not in ask_gpus("mig.mode.current"):
        return Access(listed)
    # NVIDIA's compatibility package lets some old drivers run a newer CUDA, so torch has the last word on that too.
    found, oldest = build.ask()
    cards = tuple(Gpu(**gpu) for gpu in found)
    for gpu in cards:
        if gpu.compute_capability < oldest:
            needs = f"compute capability {oldest}, and the {gpu.name} has {gpu.compute_capability}"
            fix = "Install a build for CUDA 12.6, or name only newer GPUs in CUDA_VISIBLE_DEVICES."
            return Access((), f"this build of torch needs {needs}", fix)
    if cards:
        return Access(cards)
    if driver and old_driver and (wanted := oldest_driver(build.cuda)):
        needs = f"driver {wanted} or later, and this one is {driver}"
        fix = "Update the driver, or install a build for an older CUDA."
        return Access((), f"torch is built for CUDA {build.cuda}, which needs {needs}", fix)
    if listed:
        return Access((), f"torch cannot open the {listed[0].name}", "Check `nvidia-smi` and the driver.")
    return Access()


def free_memory_gb() -> float | None:
    """Of the GPU that in-process models run on, if it says."""
    free = _visible({(index, uuid): size for index, uuid, size in ask_gpus("index", "uuid", "memory.free")})
    if not free or not free[0].isdecimal():
        return None
    return min([int(free[0]) / 1024, *(gpu.memory_gb for gpu in torch_access().gpus[:1])])  # It may be a MIG slice.


def _visible(found: dict[tuple[str, str], Value]) -> list[Value]:
    """Takes a value for each GPU, by its index and UUID."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return list(found.values())
    names = [name.strip() for name in visible.split(",") if name.strip()]
    return [one for name in names for (index, uuid), one in found.items() if name == index or uuid.startswith(name)]


@cache
def torch_device() -> str:
    """Where in-process models run. Under ROCm too, torch calls a GPU "cuda"."""
    access = torch_access()
    if access.obstacle:
        logger.warning("Models in this process run on the CPU, because %s. %s", access.obstacle, access.fix)
    return "cuda" if access.gpus else "cpu"


def precision(asked: str | None, on_gpu: str) -> str:
    """The precision of an in-process model. On a CPU it is full, so that no verdict depends on its batch."""
    if asked:
        return asked
    if torch_device() == "cpu" or (on_gpu == "bfloat16" and torch_access().gpus[0].compute_capability < 8):
        return "float32"
    return on_gpu


def glibc_suits_vllm(glibc: str | None, machine: str) -> bool:
    """Whether pip finds a wheel for all that vLLM needs."""
    return not glibc or machine != "x86_64" or tuple(map(int, glibc.split(".")[:2])) >= VLLM_GLIBC


def has_fast_int8() -> bool:
    """Without VNNI, products of two full 8-bit numbers are slow or overflow."""
    return "avx512_vnni" in _cpu_flags()


def has_avx2() -> bool:
    return "avx2" in _cpu_flags()


def has_fast_bfloat16() -> bool:
    return "avx512_bf16" in _cpu_flags()


@cache
def _cpu_flags() -> list[str]:
    try:
        with Path("/proc/cpuinfo").open() as listing:
            return listing.read(8192).split()
    except OSError:
        return []


@cache
def usable_cores() -> int:
    """A container may see all of its host's cores, and be allowed the time of only a few."""
    from joblib import cpu_count

    return int(cpu_count())


def vllm_executable() -> str | None:
    if named := os.environ.get("LOCALEVAL_VLLM"):
        return shutil.which(str(Path(named).expanduser()))
    return shutil.which("vllm", path=Path(sys.executable).parent) or shutil.which("vllm")


def cpu_threads() -> int:
    """For a library that does not itself heed OMP_NUM_THREADS, by which Ray and users share out the cores."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(asked), usable_cores()) if asked.isdecimal() and int(asked) else usable_cores()


def release_memory() -> None:
    """glibc keeps what a model has freed, and the next model's large blocks would come on top of it."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
