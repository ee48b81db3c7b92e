# The service with a Dask scheduler and workers: docker compose -f docker/compose.dask.yaml up
# Whoever reaches a scheduler or a worker can run code on it, so they are on a network of their
# own, with no published port and no way out.
name: densigraph-dask

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile
  args:
    EXTRAS: dask

x-dask: &dask
  build: *build
  entrypoint: [dask]
  networks: [dask]
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  healthcheck:
    disable: true
  init: true
  restart: unless-stopped
  logging:
    driver: local

services:
  densigraph:
    extends:
      file: compose.yaml
      service: densigraph
    build: *build
    environment:
      DENSIGRAPH_DASK_SCHEDULER: tcp://scheduler:8786
    networks: [default, dask]
    depends_on: [worker]

  scheduler:
    <<: *dask
    command: [scheduler, --port=8786, --no-dashboard, "--dashboard-address=127.0.0.1:0"]

  worker:
    <<: *dask
    command:
      - worker
      - tcp://scheduler:8786
      - --preload=densigraph.app.distributed.worker
      - --nthreads=${DENSIGRAPH_WORKER_THREADS:-2}
      - --memory-limit=${DENSIGRAPH_WORKER_MEMORY:-4g}
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    volumes:
      - worker:/data
    mem_limit: ${DENSIGRAPH_WORKER_MEMORY:-4g}
    deploy:
      replicas: ${DENSIGRAPH_WORKERS:-2}
    depends_on: [scheduler]

networks:
  dask:
    internal: true

volumes:
  data:
  worker:
