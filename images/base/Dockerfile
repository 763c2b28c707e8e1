# The base of every harness's image: the tools that an agent's shell would find on a developer's machine.
ARG DEBIAN_IMAGE
FROM ${DEBIAN_IMAGE}
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates curl git procps python3 python-is-python3 ripgrep \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 1000 --no-create-home --home-dir /home/agent --shell /bin/bash agent
