name: densigraph

services:
  densigraph:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      DENSIGRAPH_API_KEY: ${DENSIGRAPH_API_KEY:?set it to a long random secret, such as the output of openssl rand -hex 32}
      DENSIGRAPH_READ_API_KEY: ${DENSIGRAPH_READ_API_KEY:-}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - data:/data
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    mem_limit: ${DENSIGRAPH_CONTAINER_MEMORY:-4g}
    restart: unless-stopped
    logging:
      driver: local

volumes:
  data:
