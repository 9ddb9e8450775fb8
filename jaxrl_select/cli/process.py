"""Process-wide settings. A command owns its process and may make them; the library never does."""

import ctypes
import importlib.util
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def start_jax() -> None:
    """Call it before anything else imports JAX."""
    if platform.libc_ver()[0] == "glibc" and not any(map(importlib.util.find_spec, ("jax_plugins", "libtpu"))):
        _reuse_freed_memory()
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")  # it would advise installing PyTorch
    import jax

    from jaxrl_select.chat.settings import cache_home

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", str(cache_home() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)  # programs are small and many


def _reuse_freed_memory() -> None:
    """On a CPU, arrays come from malloc, so this makes it the pool that an accelerator has anyway.

    By default each thread hoards freed memory in an arena of its own, which adds gigabytes over a run, while large
    blocks go back to the kernel and are faulted in again at every step.
    """
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_ARENA_MAX, 1)
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, -1)
