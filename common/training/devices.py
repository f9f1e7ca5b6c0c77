"""Device discovery, the distribution strategy and the training precision.

TensorFlow is imported only when it is the Keras backend.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import keras


def uses_tensorflow() -> bool:
    """Return whether TensorFlow is the Keras back end."""
    return keras.backend.backend() == "tensorflow"


@cache
def get_gpu_names() -> list[str]:
    """Return the model name of each GPU that the backend can use."""
    if not uses_tensorflow():
        import jax

        return [device.device_kind for device in jax.devices() if device.platform == "gpu"]
    import tensorflow as tf

    gpus = tf.config.list_physical_devices("GPU")
    return [tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name) for gpu in gpus]


def has_native_bfloat16() -> bool:
    """Return whether every GPU, or the CPU if there is no GPU, has bfloat16 instructions."""
    if not get_gpu_names():
        cpu_info_path = Path("/proc/cpuinfo")
        return cpu_info_path.exists() and bool({"avx512_bf16", "amx_bf16"} & set(cpu_info_path.read_text().split()))
    if not uses_tensorflow():
        import jax

        return all(float(gpu.compute_capability) >= 8 for gpu in jax.devices())
    import tensorflow as tf

    details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    return all(gpu.get("compute_capability", (0, 0)) >= (8, 0) for gpu in details)


def uses_static_shapes() -> bool:
    """Return whether XLA compiles a transformer's steps, which needs static shapes.

    JAX always compiles. TensorFlow is faster uncompiled on a CPU, and `MirroredStrategy` disables XLA.
    """
    return not uses_tensorflow() or len(get_gpu_names()) == 1


def resolve_precision(precision: str) -> str:
    """Return the Keras dtype policy for `precision`. `auto` avoids emulated bfloat16, which is slower than float32."""
    if precision != "auto":
        return precision
    return "mixed_bfloat16" if has_native_bfloat16() else "float32"


@cache
def get_strategy() -> Any:
    """Return TensorFlow's strategy: mirrored over several GPUs, otherwise the default one."""
    import tensorflow as tf

    return tf.distribute.MirroredStrategy() if len(get_gpu_names()) > 1 else tf.distribute.get_strategy()


def get_replica_count() -> int:
    """Return the number of devices that share each batch."""
    return get_strategy().num_replicas_in_sync if uses_tensorflow() else 1


def get_strategy_scope() -> AbstractContextManager[Any]:
    """Return the context in which to build and compile a model that will be trained."""
    return get_strategy().scope() if get_replica_count() > 1 else nullcontext()
