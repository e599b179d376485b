# The programs that `npm run accuracy` drives. The build context is the host's cache of npm and conda-forge packages.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}

ARG PACKAGES
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $PACKAGES \
 && apt-get clean

# sudo needs an account with a password to ask for.
RUN useradd --create-home --uid 1000 --shell /bin/bash --groups sudo guest \
 && echo guest:open-sesame | chpasswd

# conda-forge's programs hold the path that they were installed at, so it must be the same here.
ARG CACHE
COPY . ${CACHE}
