FROM docker.io/library/python:3.12-slim
RUN command -v git || { apt-get update && apt-get install --yes --no-install-recommends git; }
RUN python3 -c "import cryptography, pytest, yaml" || pip install --no-cache-dir cryptography pytest pyyaml
