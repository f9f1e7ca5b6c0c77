import pytest

from common.training import devices
from experiments import brums_2019, wlvrit_2020
from experiments.pipeline import accelerator

NETWORK_DRY_RUN = ["--demo", "--models", "cnn-2d", "--dry-run"]


@pytest.fixture(autouse=True)
def _isolate_hardware(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(accelerator, "PCI_DEVICES", tmp_path / "pci")
    monkeypatch.setattr(devices, "get_gpu_names", list)
    for name in ("CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS", "JAX_PLATFORM_NAME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def nvidia_smi(tmp_path):
    path = tmp_path / "nvidia-smi"
    path.write_text("#!/bin/sh\necho NVIDIA L4\n")
    path.chmod(0o755)
    return path


def test_show_device_names_the_cpu_and_warns_of_an_unused_gpu(run, nvidia_smi):
    status, output = run(brums_2019, *NETWORK_DRY_RUN)
    assert status == 0
    assert "Device: CPU, 1 core Completed" in output
    assert "TensorFlow does not use this machine's GPU (NVIDIA L4)" in output
    assert output.endswith('run: pip install "tensorflow[and-cuda]"')


def test_show_device_lists_the_gpus_in_use(run, nvidia_smi, monkeypatch):
    monkeypatch.setattr(devices, "get_gpu_names", lambda: ["NVIDIA L4", "NVIDIA L4", "NVIDIA T4"])
    output = run(brums_2019, *NETWORK_DRY_RUN)[1]
    assert "Device: 2 x NVIDIA L4, NVIDIA T4" in output
    assert "pip install" not in output


def test_show_device_ignores_the_gpu_without_keras_models(run, nvidia_smi):
    output = run(wlvrit_2020, "--demo", "--tables", 1, "--no-lemmatise", "--dry-run")[1]
    assert "Device: CPU" in output
    assert "GPU" not in output


def test_diagnose_unused_gpu_suggests_the_jax_cuda_extra(nvidia_smi):
    assert accelerator.diagnose_unused_gpu("jax").endswith('run: pip install "jax[cuda12]"')


def test_diagnose_unused_gpu_suggests_wsl_on_windows(nvidia_smi, monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    assert "only under WSL 2" in accelerator.diagnose_unused_gpu("tensorflow")


@pytest.mark.parametrize(
    ("name", "value", "backend", "expects_warning"),
    [
        ("CUDA_VISIBLE_DEVICES", "", "tensorflow", False),
        ("CUDA_VISIBLE_DEVICES", "-1", "jax", False),
        ("CUDA_VISIBLE_DEVICES", "NoDevFiles", "tensorflow", False),
        ("CUDA_VISIBLE_DEVICES", "0,1", "tensorflow", True),
        ("CUDA_VISIBLE_DEVICES", "GPU-8932f937", "tensorflow", True),
        ("JAX_PLATFORMS", "cpu", "jax", False),
        ("JAX_PLATFORMS", "cpu", "tensorflow", True),
    ],
)
def test_diagnose_unused_gpu_ignores_a_hidden_gpu(nvidia_smi, monkeypatch, name, value, backend, expects_warning):
    monkeypatch.setenv(name, value)
    assert (accelerator.diagnose_unused_gpu(backend) is not None) == expects_warning


def test_diagnose_unused_gpu_detects_a_missing_driver_from_the_pci_bus(tmp_path, nvidia_smi):
    def add_device(name, vendor_id, device_class):
        (tmp_path / "pci" / name).mkdir(parents=True)
        (tmp_path / "pci" / name / "vendor").write_text(f"{vendor_id}\n")
        (tmp_path / "pci" / name / "class").write_text(f"{device_class}\n")

    nvidia_smi.write_text("#!/bin/sh\necho NVIDIA-SMI has failed\nexit 9\n")
    add_device("intel-graphics", "0x8086", "0x030000")
    add_device("nvidia-audio", "0x10de", "0x040300")
    assert accelerator.diagnose_unused_gpu("tensorflow") is None
    add_device("nvidia-gpu", "0x10de", "0x030200")
    assert "Install the NVIDIA driver" in accelerator.diagnose_unused_gpu("tensorflow")


def test_diagnose_unused_gpu_returns_none_without_a_gpu():
    assert accelerator.diagnose_unused_gpu("tensorflow") is None
