# One image for every step. The default has NVIDIA's libraries, and runs with or without a GPU.
# `--build-arg EXTRAS=pipelines` leaves them out, for a cluster that has no GPU.
ARG BASE=python:3.14-slim-bookworm
FROM ${BASE}
ARG EXTRAS=pipelines,gpu
ENV PATH=/opt/amber/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONUNBUFFERED=1

# LightGBM's wheel needs OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -r /var/lib/apt/lists/*

# The dependencies come before the code, so that a change to the code leaves their layer cached.
COPY setup.cfg constraints.txt /src/
RUN python3 -m venv /opt/amber \
    && python3 -c "import configparser, sys; c = configparser.ConfigParser(); c.read('/src/setup.cfg'); \
print(c['options']['install_requires'], *(c['options.extras_require'][e] for e in sys.argv[1].split(',')))" \
        "$EXTRAS" > /src/requirements.txt \
    && pip install -c /src/constraints.txt -r /src/requirements.txt setuptools

# Kubeflow's launcher puts artifacts under these folders.
RUN useradd --uid 1000 --create-home amber && install -d -o amber /gcs /minio /s3

COPY pyproject.toml README.md /src/
COPY amber_lib /src/amber_lib
RUN pip install --no-deps --no-build-isolation /src && rm -r /src

USER 1000
WORKDIR /home/amber
ENV HOME=/home/amber NVIDIA_DRIVER_CAPABILITIES=compute,utility
# GKE mounts the node's NVIDIA driver here, and leaves it to the image to look there.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib PATH=$PATH:/usr/local/nvidia/bin
CMD ["amber", "--help"]
