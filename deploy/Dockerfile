# From the root of the checkout:
#
#   docker build --file deploy/Dockerfile --tag tracedepot .
#   docker run --rm --volume traces:/data tracedepot token create --name owner --scope admin
#   docker run --detach --volume traces:/data --publish 127.0.0.1:8734:8734 tracedepot serve --behind-tls-proxy
#
# The daemon listens beyond the container's loopback, so it needs a token, and either a certificate
# or your word that its port is published only on the host's loopback or to a proxy that does TLS.
FROM debian:12-slim AS build
WORKDIR /src
COPY deploy/install-deps deploy/
RUN deploy/install-deps build package
COPY . .
RUN deploy/package && mv build/tracedepot_*.deb /tracedepot.deb

FROM debian:12-slim
# The id is fixed, so that a volume's owner is the same in the next image.
RUN groupadd --gid 8734 tracedepot \
	&& useradd --uid 8734 --gid 8734 --home-dir /data --shell /usr/sbin/nologin tracedepot \
	&& install --directory --owner 8734 --group 8734 --mode 700 /data
# `--build-arg PACKAGES=qemu-user` lets the image record 32-bit programs, too.
ARG PACKAGES=""
RUN --mount=from=build,source=/tracedepot.deb,target=/tmp/tracedepot.deb \
	apt-get update \
	&& apt-get install --yes --no-install-recommends ca-certificates /tmp/tracedepot.deb $PACKAGES \
	&& rm -rf /var/lib/apt/lists/*
USER 8734:8734
WORKDIR /data
VOLUME /data
ENV TRACEDEPOT_DATA=/data TRACEDEPOT_LISTEN=0.0.0.0:8734
EXPOSE 8734
ENTRYPOINT ["tracedepot"]
CMD ["serve"]
