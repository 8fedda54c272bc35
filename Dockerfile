FROM mambaorg/micromamba:2-debian12-slim AS build
USER root
ENV PARTITA_CACHE=/opt/cache
WORKDIR /src
# The environment is a layer of its own, so a change to the sources keeps it.
COPY dev environment.yml ./
RUN ./dev run true
COPY . .
RUN ./dev build partitad partita && ./dev run deploy/bundle.sh build/bin /opt/partita

FROM debian:12-slim
COPY --from=build /opt/partita /opt/partita
COPY examples /opt/partita/examples
RUN useradd --system --uid 10001 partita && install -d -o partita /data
ENV PATH=/opt/partita/bin:$PATH
USER partita
VOLUME /data
EXPOSE 8500
HEALTHCHECK --interval=10s CMD ["partita", "--timeout=5", "devices"]
ENTRYPOINT ["partitad", "--listen=0.0.0.0:8500", "--data_dir=/data"]
