# Build from the top of the checkout: docker build -f docker/Dockerfile -t densigraph .
# The base needs Python 3.11 or newer, with venv.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/pip && python3 -m venv --without-pip /opt/densigraph
WORKDIR /source
COPY constraints.txt pyproject.toml README.md LICENSE ./
COPY algorithms algorithms
COPY app app
COPY densigraph densigraph
COPY graph_store graph_store
ARG EXTRAS=""
RUN /opt/pip/bin/pip --python /opt/densigraph/bin/python install \
        --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}" \
    && find /opt/densigraph/lib -type d \( -name tests -o -path "*/pyarrow/include" \) \
        -prune -exec rm -r {} +

FROM ${BASE}
COPY --from=build /opt/densigraph /opt/densigraph
RUN install -d -o 10001 -g 10001 -m 770 /data

# Kernels are compiled for the processor that runs them, so they belong in the volume.
ENV PATH=/opt/densigraph/bin:$PATH \
    HOME=/data \
    DENSIGRAPH_HOST=0.0.0.0 \
    DENSIGRAPH_PORT=8000 \
    DENSIGRAPH_DATA_DIR=/data \
    DENSIGRAPH_CACHE_DIR=/data/kernels
USER 10001:10001
# On a read-only root with no /tmp, Python keeps temporary files in the working folder.
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m CMD ["python3", "-c", \
    "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['DENSIGRAPH_PORT'])); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["densigraph"]
CMD ["serve"]
