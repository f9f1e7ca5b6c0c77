"""Code shared by both papers: data, metrics, estimators, training and the transformer."""

import os

from common.cache import get_cache_directory

# These libraries read their settings on first import, which always follows the import of this package.
# TensorFlow disables oneDNN by default on AMD CPUs, which is slower.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# By default, a GPU runs float32 matmuls in TF32 (a 10-bit mantissa), and its reductions are nondeterministic.
os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")
os.environ.setdefault("XLA_FLAGS", "--xla_gpu_deterministic_ops=true")
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(get_cache_directory() / "xla"))
os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2**31))
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
