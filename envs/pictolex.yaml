# What jobs compute with under `--sdm conda`. A test holds these versions to pyproject.toml's.
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - imagecodecs>=2025.3.30
  - huggingface_hub>=1.0
  - jinja2>=3.1
  - matplotlib-base>=3.10
  - nltk>=3.9.1
  - numba>=0.68,<0.69
  - numpy>=2.4.5
  - onnx>=1.18
  - onnxruntime>=1.23
  - pillow>=12
  - platformdirs>=4
  - pooch>=1.8
  - py-opencv>=4.13
  - pyarrow>=21
  - pydantic>=2.11
  - pyyaml>=6.0.3
  - safetensors>=0.5
  - scikit-learn>=1.7
  - scipy>=1.15
  - tabulate>=0.10
  - threadpoolctl>=3.5
  - tifffile>=2025.5.10
  - pip
  - pip: [pi-heif>=1.4, python-calamine>=0.12]  # conda-forge lacks these versions.
