# From the repository's root: docker build --file infra/Dockerfile --tag sparring .
FROM python:3.11-slim

WORKDIR /source
COPY . .
# MLflow's auth extra is for its server in compose.yaml.
RUN pip install --no-cache-dir --constraint constraints.txt '.[games,postgres,torchrl]' 'mlflow[auth]' \
    && useradd --create-home --uid 1000 sparring

USER 1000
WORKDIR /home/sparring
# Without this file, `ray start` asks cloud metadata addresses which cloud it is in.
RUN echo '{}' > ray_bootstrap_config.yaml

# Sparring sets these for itself, but not for the servers that are started beside it.
ENV DO_NOT_TRACK=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL="" \
    AWS_EC2_METADATA_DISABLED=true
# The package's own folder cannot be written to.
ENV NUMBA_CACHE_DIR=/home/sparring/kernels \
    PREFECT_UI_STATIC_DIRECTORY=/home/sparring/prefect-ui

CMD ["sparring", "--help"]
