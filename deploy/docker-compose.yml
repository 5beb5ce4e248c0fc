# A real swarm's tracker, with a keeper. Put the variables in deploy/.env: see docs/deploy.md.
name: tipoff-swarm

services:
  tracker:
    image: tipoff
    pull_policy: never
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        BASE_IMAGE: ${TIPOFF_BASE_IMAGE:-python:3.13-slim}
        EXTRAS: ${TIPOFF_EXTRAS:-}
    command: tracker --keeper --listen :7465
    environment:
      TIPOFF_PUBLIC_URL: ${TIPOFF_PUBLIC_URL:?Set it to where members find this host, such as http://example.org:7465}
      TIPOFF_TRUSTED_PROXY: ${TIPOFF_TRUSTED_PROXY:-}
      # Who may read /metrics. Callers over IPv6 all seem to be Docker's gateway, so leave that out.
      TIPOFF_METRICS_FROM: ${TIPOFF_METRICS_FROM:-127.0.0.1,::1}
    ports: ["${TIPOFF_PUBLISH:-7465}:7465"]
    volumes: ["data:/data"]
    restart: unless-stopped
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    healthcheck:
      test: [CMD, python, -IS, /opt/healthy.py, "7465"]
      interval: 10s
      timeout: 10s
      start_period: 1m
    logging:
      driver: local # It rotates, which the default does not.

volumes:
  data:
