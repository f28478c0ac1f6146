# Untested: this file has not been built with a container engine.

FROM rust:1.95-bookworm AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libcurl4-openssl-dev libsasl2-dev
WORKDIR /source
COPY . .
RUN cargo build --release --locked -p afterimage && strip target/release/afterimage

FROM debian:bookworm-slim
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive \
        apt-get install --yes --no-install-recommends ca-certificates libssl3 zlib1g \
        libcurl4 libsasl2-2 libsasl2-modules-gssapi-mit krb5-user \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /data afterimage
COPY --from=build /source/target/release/afterimage /usr/local/bin/
COPY LICENSE-MIT LICENSE-APACHE /usr/share/doc/afterimage/
USER 10001
WORKDIR /data
ENTRYPOINT ["afterimage"]
CMD ["--help"]
