# docker build --tag partita .
# docker build --tag partita:cuda --target cuda .

FROM debian:12-slim AS build
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates python3-pip
WORKDIR /src
# The environment is a layer of its own, so a change to the sources keeps it.
COPY dev environment.yml ./
COPY tools/install_environment.py tools/
RUN ./dev run true
COPY . .
RUN ./dev build partitad partita && ./dev run cmake --install build --component bundle --prefix /opt/partita

FROM build AS build-cuda
RUN ./dev --cuda build partita_cuda && ./dev run cmake --install build --component cuda-bundle --prefix /opt/cuda

# By default it stands in for TensorFlow Serving's image, and offers only the serving APIs.
FROM debian:12-slim AS daemon
# For sslmode=verify-full in the URL of PostgreSQL.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates \
    && rm --recursive /var/lib/apt/lists/*
COPY --from=build /opt/partita /opt/partita
COPY deploy/entrypoint.sh /usr/bin/tf_serving_entrypoint.sh
RUN ln --symbolic /opt/partita/bin/partitad /usr/bin/tensorflow_model_server \
    && useradd --uid 10001 --no-create-home partita \
    && install --directory --owner partita /data /models
ENV PATH=/opt/partita/bin:$PATH MODEL_NAME=model MODEL_BASE_PATH=/models
USER 10001
EXPOSE 8500 8501
# This is readiness: it fails while a model has no version to serve. Liveness is /healthz.
HEALTHCHECK --interval=10s --start-period=2m CMD ["partita", "health", "--timeout=5"]
ENTRYPOINT ["/usr/bin/tf_serving_entrypoint.sh"]

# NVIDIA's container runtime brings the driver.
FROM daemon AS cuda
COPY --from=build-cuda /opt/cuda /opt/partita
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM daemon AS cpu
