# From the checkout:  docker build -f infra/Dockerfile --build-arg TORCH=cpu .
# For NVIDIA GPUs, TORCH=cuda. PyPI's wheels bring the CUDA libraries, so the host needs only the driver and its
# container toolkit.
FROM python:3.14-slim

ARG TORCH=cpu
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 \
    DO_NOT_TRACK=1 DVC_NO_ANALYTICS=1 HF_HUB_DISABLE_TELEMETRY=1 MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT=false

RUN apt-get update && apt-get install --yes --no-install-recommends git && rm -rf /var/lib/apt/lists/*
RUN case "$TORCH" in \
      cpu) pip install torch torchvision --index-url https://download.pytorch.org/whl/cpu ;; \
      cuda) pip install torch torchvision ;; \
      *) echo "TORCH must be cpu or cuda" >&2; exit 1 ;; \
    esac

# Only the package: a checkout that has been run also holds images and models.
COPY pyproject.toml README.md LICENSE /src/
COPY fogline /src/fogline
COPY components /src/components
COPY flows /src/flows
RUN pip install '/src[hub,services]' && rm -rf /src
# MLflow's boto3 must match the botocore that DVC pins.
RUN pip install "boto3==$(python -c 'import botocore; print(botocore.__version__)')"

RUN useradd --create-home --uid 1000 fogline
USER 1000
WORKDIR /home/fogline
CMD ["fogline", "--help"]
