# One image for the head, the workers and MLflow. From the top of the repository:
#   docker build --file deploy/Dockerfile --tag blackbox-orchestrator .
# Build your own FROM it to add a simulator, or the libraries that an objective imports.
FROM python:3.14-slim-trixie

# KubeRay's health probes call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source 'mlflow[auth]'

# Unless its home has this file, Ray's dashboard asks cloud metadata services where it is.
RUN useradd --create-home --uid 1000 orchestrator \
    && echo '{}' >/home/orchestrator/ray_bootstrap_config.yaml \
    && install --directory --owner orchestrator /data

ENV ORCHESTRATOR_HOME=/data \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=none \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI=""

USER 1000
WORKDIR /data
CMD ["orchestrator", "--help"]
