# A real swarm's tracker, with a keeper. Put the variables in deploy/.env: see docs/deploy.md.
# With TIPOFF_DOMAIN and the profile `club`, it is a club that hosts its members, behind Caddy.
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
    command: tracker --keeper --listen :7465 ${TIPOFF_DOMAIN:+--club --web-listen :7468}
    environment:
      TIPOFF_PUBLIC_URL: ${TIPOFF_PUBLIC_URL:-https://${TIPOFF_DOMAIN:?Set it to a club's domain name, or TIPOFF_PUBLIC_URL to where members find this host, such as http://example.org:7465}}
      TIPOFF_WEB: ${TIPOFF_DOMAIN:-}
      # Caddy seems to call from the gateway of Docker's network, which is in one of these.
      TIPOFF_TRUSTED_PROXY: ${TIPOFF_TRUSTED_PROXY:-${TIPOFF_DOMAIN:+172.16.0.0/12 192.168.0.0/16}}
      # Who may read /metrics. Callers over IPv6 all seem to be Docker's gateway, so leave that out.
      TIPOFF_METRICS_FROM: ${TIPOFF_METRICS_FROM:-127.0.0.1,::1}
    ports:
      - "${TIPOFF_PUBLISH:-${TIPOFF_DOMAIN:+127.0.0.1:}7465}:7465"
      - "127.0.0.1:${TIPOFF_DOMAIN:+7468}:7468"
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

  caddy:
    profiles: [club]
    image: caddy:2
    # Behind a published port, every IPv6 caller would seem to be Docker's gateway.
    network_mode: host
    environment:
      TIPOFF_DOMAIN: ${TIPOFF_DOMAIN:-}
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]
    restart: unless-stopped
    read_only: true
    tmpfs: [/config, /tmp]
    cap_drop: [ALL]
    cap_add: [NET_BIND_SERVICE]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local

volumes:
  data:
  certificates:
