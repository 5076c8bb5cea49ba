# From the top of the checkout:
#   conda env create --file envs/environment.yaml
#   conda activate roundtrip-audit && pip install --no-deps .
name: roundtrip-audit
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - libsndfile  # inside conda, fairseq2 ignores every other copy
  - pip
  - pip:
      - -r requirements.txt
