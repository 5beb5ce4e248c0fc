# From the repository's root: docker build -f deploy/Dockerfile -t tipoff .
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
# Optional parts, separated by commas. Trackers that share a swarm need valkey.
ARG EXTRAS=
# Dependencies have a layer of their own, so that a change to the code rebuilds in seconds.
COPY pyproject.toml ./
RUN mkdir tipoff && touch README.md \
 && python -m venv --without-pip /opt/tipoff \
 && python -m pip --python /opt/tipoff install ".${EXTRAS:+[$EXTRAS]}" \
 && find /opt/tipoff -path '*/numpy/*' -type d -name tests -prune -exec rm -r {} +
COPY . ./
RUN python -m pip --python /opt/tipoff install --no-deps --force-reinstall .

FROM ${BASE_IMAGE}
COPY --from=build /opt/tipoff /opt/tipoff
COPY deploy/healthy.py /opt/healthy.py
ENV PATH=/opt/tipoff/bin:$PATH TIPOFF_HOME=/data PYTHONUNBUFFERED=1
# Docker shows IPv6 callers as its own private gateway, so a private address may be anyone's.
ENV TIPOFF_METRICS_FROM=127.0.0.1,::1
# The official images ship the standard library uncompiled, and nothing can be cached at run time.
# Importing it here compiles just the modules that are used.
RUN chmod a+r /opt/healthy.py \
 && python -c "import tipoff.cli, tipoff.lab.cluster.containers" \
 && echo 'tipoff:x:10001:10001::/data:/usr/sbin/nologin' >> /etc/passwd \
 && echo 'tipoff:x:10001:' >> /etc/group \
 && install -d -o 10001 -g 10001 -m 700 /data
USER 10001:10001
WORKDIR /data
EXPOSE 7465
ENTRYPOINT ["tipoff"]
CMD ["--help"]
