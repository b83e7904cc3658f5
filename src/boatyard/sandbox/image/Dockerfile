# The default image for container sandboxes. BOATYARD_BASE_IMAGE sets BASE, which has to be Debian or Ubuntu.
ARG BASE=debian:stable-slim
FROM ${BASE}

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates curl g++ git make nodejs npm procps python-is-python3 python3 python3-dev python3-pip \
        python3-venv ripgrep unzip xz-utils \
    && pip install --no-cache-dir --break-system-packages uv \
    && apt-get clean

# What the guest needs, with its own libraries, so that it also runs in any image that a repository names.
COPY bundle-tools /tmp/
RUN sh /tmp/bundle-tools /opt/boatyard && rm /tmp/bundle-tools
