"""What a command sets up for its whole process. The Python functions leave it to their caller."""

import ctypes.util
import functools
import gc
import io
import os
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import platformdirs

from envs.errors import InputError
from rma.cores import usable_cores

_MOST_HOSTS = 10_000


def keep_compiled_programs() -> None:
    """Turn on JAX's compilation cache. JAX reads these variables as it is imported."""
    max_size = os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2 * 10**9))
    # Without a limit JAX records no access times. With one, it cannot write beside such entries.
    name = "jax-unlimited" if max_size == "-1" else "jax"
    os.environ.setdefault(
        "JAX_COMPILATION_CACHE_DIR", str(platformdirs.user_cache_path("rma") / name)
    )


def print_in_any_locale() -> None:
    """A unit such as N·m must not cost a result where the locale is ASCII."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def compile_quickly() -> None:
    """XLA's older code generator for a CPU takes 0.6 of the time. Training is up to 10% slower."""
    if version("jaxlib").startswith("0.10."):  # Later ones abort on this flag.
        _default_xla_flag("xla_cpu_use_fusion_emitters", "false")


def give_mjx_every_core() -> None:
    """On a CPU, MJX keeps one core busy for each of JAX's devices. By default there is one."""
    _default_xla_flag("xla_force_host_platform_device_count", usable_cores())


def _default_xla_flag(name: str, value: object) -> None:
    flags = os.environ.get("XLA_FLAGS", "")
    # Without a leading dash, XLA reads the variable as the name of a file.
    if name not in flags and flags.lstrip()[:1] in ("", "-"):
        os.environ["XLA_FLAGS"] = f"--{name}={value} {flags}".strip()


@functools.cache
def silence_abandoned_writes() -> None:
    """After one write fails, TensorStore's others report to an event loop that Orbax has closed."""
    report = sys.unraisablehook

    def report_others(unraisable: Any) -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            report(unraisable)

    sys.unraisablehook = report_others


def prepare_for_engines(engines: set[str]) -> None:
    """Claim only what these engines need. With none, a command uses at most C MuJoCo."""
    if "jax" in sys.modules:  # It is too late, and the process is some other program's.
        return
    if engines <= {"mujoco"}:
        keep_to_the_cpu()
    if "mjx" in engines:
        give_mjx_every_core()
    if "warp" not in engines:
        # MJX, which brax imports, spends seconds on importing Warp wherever it finds it.
        sys.modules.setdefault("warp", None)  # type: ignore[arg-type]
    if engines:
        # Imports and tracing make millions of objects, and the collector would run after every 700.
        gc.set_threshold(100_000)


def keep_to_the_cpu() -> None:
    """Or JAX would take most of a GPU's memory, which a training run beside this one may need."""
    os.environ.setdefault("JAX_PLATFORMS", "cpu")


def round_alike_on_any_number_of_cores() -> None:
    """XLA splits its sums by its counts of threads and devices, which it reads at its start."""
    threads = os.environ.setdefault("PJRT_NPROC", "2")
    os.environ.setdefault("JAX_NUM_CPU_DEVICES", "1")
    # JAX's cache does not tell apart programs that were compiled for other counts of threads.
    cache = Path(os.environ.get("JAX_COMPILATION_CACHE_DIR", ""))
    if cache.parent == platformdirs.user_cache_path("rma"):
        name = cache.name.partition("-threads")[0]
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache.with_name(f"{name}-threads-{threads}"))


def prepare_for_video() -> None:
    # MuJoCo reads this as it is imported. Its default needs a screen.
    if sys.platform == "linux" and ctypes.util.find_library("OSMesa"):
        os.environ.setdefault("MUJOCO_GL", "osmesa")
    # Or ffmpeg is started by a fork, which is not safe among JAX's threads.
    os.environ.setdefault("IMAGEIO_FFMPEG_NO_PREVENT_SIGINT", "1")


@dataclass(frozen=True)
class Hosts:
    """Train on several hosts under MJX: start the same command on each."""

    count: int = 1
    index: int | None = None
    """Of this host, from 0. Under srun, start a task for each GPU, give the number of tasks as
    the count, and leave out both this and the address."""
    address: str | None = None
    """HOST:PORT, where host 0 listens for the others."""

    def join(self) -> None:
        if self == Hosts():
            return
        if not 0 < self.count <= _MOST_HOSTS:
            raise InputError(f"--hosts.count must be from 1 to {_MOST_HOSTS:,}")
        if self.index is None and self.address is None and "SLURM_STEP_ID" in os.environ:
            _connect(num_processes=self.count, cluster_detection_method="slurm")
            return
        if self.index is None or not 0 <= self.index < self.count:
            raise InputError("--hosts.index must be given, from 0 to one below --hosts.count")
        host, _, port = (self.address or "").rpartition(":")
        if not (host and port.isdecimal() and 0 < int(port) < 2**16):
            raise InputError("--hosts.address must be given, as HOST:PORT")
        _connect(
            coordinator_address=self.address,
            num_processes=self.count,
            process_id=self.index,
            cluster_detection_method="deactivate",
            coordinator_bind_address=self.address,  # JAX would listen on every interface.
        )


def _connect(**settings: Any) -> None:
    import jax

    # It would swallow SIGTERM, which the training loop handles itself.
    jax.config.update("jax_enable_preemption_service", False)
    if "JAX_NUM_CPU_DEVICES" not in os.environ:  # Hosts may have unequal numbers of cores.
        jax.config.update("jax_num_cpu_devices", 1)
    jax.distributed.initialize(**settings)
