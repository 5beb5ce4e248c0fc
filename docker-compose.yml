# A test cluster: `docker compose up`, then open http://127.0.0.1:7466.
# docs/research.md lists the variables. For a real swarm, see docs/deploy.md.
name: tipoff

x-container: &container
  image: tipoff
  pull_policy: never # The tracker's `build` makes it, once for all of them.
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    TIPOFF_HOME: /data/current
  working_dir: /plugins # Where `module:Class` and a latency matrix are looked for.
  volumes:
    - data:/data
    - type: bind
      source: ${TIPOFF_PLUGINS:-./examples}
      target: /plugins
      read_only: true
      bind: { create_host_path: false }
    # A mount cannot be optional, so this file stands in, unread, for one that is not given.
    - type: bind
      source: ${TIPOFF_RATINGS:-./docker-compose.yml}
      target: /world/ratings
      read_only: true
      bind: { create_host_path: false }
    - type: bind
      source: ${TIPOFF_CATALOG:-./docker-compose.yml}
      target: /world/catalog
      read_only: true
      bind: { create_host_path: false }

x-health: &health
  interval: 3s
  timeout: 10s
  start_period: 5m # Reading a large ratings file takes a while.

x-replica: &replica
  <<: *container
  depends_on:
    dashboard: { condition: service_healthy }

services:
  tracker:
    <<: *container
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args:
        BASE_IMAGE: ${TIPOFF_BASE_IMAGE:-python:3.13-slim}
        EXTRAS: ${TIPOFF_EXTRAS:-}
    command: >-
      compose tracker
      --tracker-outside http://127.0.0.1:${TIPOFF_TRACKER_PORT:-7465}
      ${TIPOFF_RATINGS:+--ratings /world/ratings} ${TIPOFF_CATALOG:+--catalog /world/catalog}
      --strategy ${TIPOFF_STRATEGY:-trust} ${TIPOFF_WORLD:-}
    ports: ["127.0.0.1:${TIPOFF_TRACKER_PORT:-7465}:7465"]
    healthcheck:
      <<: *health
      test: [CMD, python, -IS, /opt/healthy.py, "7465"]

  dashboard:
    <<: *container
    command: >-
      compose dashboard --pace ${TIPOFF_PACE:-0.5}
      --dashboard-outside http://127.0.0.1:${TIPOFF_DASHBOARD_PORT:-7466}
      --tracker-outside http://127.0.0.1:${TIPOFF_TRACKER_PORT:-7465}
      ${TIPOFF_RATINGS:+--ratings /world/ratings} ${TIPOFF_CATALOG:+--catalog /world/catalog}
      --strategy ${TIPOFF_STRATEGY:-trust} ${TIPOFF_WORLD:-} ${TIPOFF_NETWORK:-}
    ports: ["127.0.0.1:${TIPOFF_DASHBOARD_PORT:-7466}:7466"]
    healthcheck:
      <<: *health
      test: [CMD, python, -IS, /opt/healthy.py, "7466"]
    depends_on:
      tracker: { condition: service_healthy }

  peer:
    <<: *replica
    command: compose replica
    deploy:
      replicas: ${TIPOFF_PEERS:-12}

  liar:
    <<: *replica
    command: compose replica --attack ${TIPOFF_ATTACK:-scatter}
    deploy:
      replicas: ${TIPOFF_LIARS:-0}

  # You, with nothing installed: docker compose run --rm guest search
  guest:
    <<: *container
    profiles: [guest]
    working_dir: /data
    # Commands find a running peer on loopback, so guest containers must share one. Naming the
    # service instead would let `run` recreate the dashboard whenever the variables differ.
    network_mode: container:${COMPOSE_PROJECT_NAME}-dashboard-1
    entrypoint: [tipoff, compose, guest]
    command: [join]

volumes:
  data:
