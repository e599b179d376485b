# The terminal image with the programs that tests drive, and a user who is not root.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      busybox dash fish less ncurses-bin ncurses-term procps vim whiptail \
 && apt-get clean \
 && useradd --create-home --uid 1000 --shell /bin/bash guest
