# The server, and the images that stand in for Open Terminal's. See docs/deployment.md.
#
#   docker build --tag terminal_agent .
#   docker build --tag tagent:full --target full .      or slim, alpine, openshift
#
# The classic builder runs every stage above its target. So BASE_IMAGE replaces the base of all stages, Alpine's too,
# and the dearest stages come late. tagent's own files come last in each, so that a change to them reinstalls nothing.

# Any image with Node 20.20 or later, npm, and apt or apk.
ARG BASE_IMAGE

FROM ${BASE_IMAGE:-node:22-trixie-slim} AS base
COPY docker/install.sh /usr/local/lib/tagent/
RUN sh /usr/local/lib/tagent/install.sh base
ENV HOME=/home/user SHELL=/bin/bash LANG=C.UTF-8 \
    TAGENT_HOME=/var/lib/tagent/state TAGENT_DEFAULT_HOST=0.0.0.0 TAGENT_DEFAULT_PORT=8000
WORKDIR /home/user
HEALTHCHECK --interval=10s --start-period=5m CMD ["sh", "/opt/tagent/docker/health-check.sh"]
ENTRYPOINT ["tini", "--", "sh", "/opt/tagent/docker/entrypoint.sh"]
CMD ["run"]

FROM base AS dependencies
COPY package.json package-lock.json /opt/tagent/
RUN sh /usr/local/lib/tagent/install.sh dependencies

FROM dependencies AS build
WORKDIR /opt/tagent
RUN npm install --no-save --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/build.js \
 && npm pack --ignore-scripts --loglevel=error --pack-destination /tmp \
 && tar -xzf /tmp/tagent-*.tgz -C /tmp \
 && cp -R docker /tmp/package/ \
 && chmod -R a+rX /tmp/package

FROM base AS with-docker
RUN sh /usr/local/lib/tagent/install.sh docker

FROM with-docker AS server
ENV TAGENT_DEFAULT_PORT=3000
EXPOSE 3000
USER 1000
CMD ["serve"]
COPY --from=dependencies /opt/tagent /opt/tagent
COPY --from=build /tmp/package /opt/tagent

FROM base AS slim
EXPOSE 8000
USER 1000
COPY --from=dependencies /opt/tagent /opt/tagent
COPY --from=build /tmp/package /opt/tagent

# Runs under any uid and gid.
FROM base AS openshift
RUN chmod -R a+rwX /home/user /var/lib/tagent
EXPOSE 8000
USER 1001
COPY --from=dependencies /opt/tagent /opt/tagent
COPY --from=build /tmp/package /opt/tagent

# Needs dependencies of its own, for musl. It repeats `base` and `dependencies` word for word, so that with a BASE_IMAGE
# those steps come from the cache.
FROM ${BASE_IMAGE:-node:22-alpine} AS alpine
COPY docker/install.sh /usr/local/lib/tagent/
RUN sh /usr/local/lib/tagent/install.sh base
ENV HOME=/home/user SHELL=/bin/bash LANG=C.UTF-8 \
    TAGENT_HOME=/var/lib/tagent/state TAGENT_DEFAULT_HOST=0.0.0.0 TAGENT_DEFAULT_PORT=8000
WORKDIR /home/user
HEALTHCHECK --interval=10s --start-period=5m CMD ["sh", "/opt/tagent/docker/health-check.sh"]
ENTRYPOINT ["tini", "--", "sh", "/opt/tagent/docker/entrypoint.sh"]
CMD ["run"]
COPY package.json package-lock.json /opt/tagent/
RUN sh /usr/local/lib/tagent/install.sh dependencies
EXPOSE 8000
USER 1000
COPY --from=build /tmp/package /opt/tagent

FROM with-docker AS full
# More system packages to build in, such as "ffmpeg texlive python3-pandas".
ARG EXTRA_PACKAGES
RUN sh /usr/local/lib/tagent/install.sh full
ENV PIP_BREAK_SYSTEM_PACKAGES=1 PATH=$PATH:/home/user/.local/bin
EXPOSE 8000
USER 1000
COPY --from=dependencies /opt/tagent /opt/tagent
COPY --from=build /tmp/package /opt/tagent

# What a build with no --target gives.
FROM server
