from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
REQUIREMENTS = (ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()

setup(
    name="offlang",
    description="Offensive-language detection for languages that big services neglect",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=["common*", "brums*", "wlvrit*", "offlang*", "experiments*"]),
    package_data={
        "experiments": ["sample/*", "results/*/results.json", "results/*/predictions/*.csv"],
        "experiments.reporting": ["*.html"],
        "offlang.identity": ["data/*.toml"],
        "offlang.report": ["*.html"],
        "offlang.server": ["page.*"],
    },
    include_package_data=False,
    install_requires=[line for line in REQUIREMENTS if line and not line.startswith(("#", "-e"))],
    extras_require={
        "bench": ["torch==2.13.0", "onnx>=1.24", "onnxruntime>=1.32"],
        "serve": ["fastapi>=0.170", "uvicorn>=0.58"],
        "litert": ["ai-edge-litert>=2.4,<3"],
        "cluster": ["dask[distributed]>=2026.1"],
        "jax": ["jax>=0.10"],
        "torch": ["torch>=2.6"],
    },
    entry_points={
        "console_scripts": [
            "offlang = offlang.commands:main",
            "offlang-brums = experiments.brums_2019:main",
            "offlang-wlvrit = experiments.wlvrit_2020:main",
            "offlang-leaderboard = experiments.leaderboard:main",
        ]
    },
)
