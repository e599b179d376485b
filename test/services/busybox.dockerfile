# The least that a container can hold: no bash, no libc, no terminfo.
ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS unpacked
RUN apt-get update && apt-get install --yes --no-install-recommends busybox-static
WORKDIR /rootfs
RUN mkdir bin etc \
 && mkdir -m 1777 tmp \
 && cp /bin/busybox bin/ \
 && for applet in $(busybox --list); do [ -e "bin/$applet" ] || ln -s busybox "bin/$applet"; done \
 && echo 'root:x:0:0:root:/:/bin/sh' > etc/passwd

FROM scratch
COPY --from=unpacked /rootfs /
CMD ["sh"]
