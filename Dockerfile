ARG BUILDER=rust:1.95

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
# Naming the target keeps crt-static away from build scripts and macros, which cannot be static.
# Only dependencies are taken from the cache: Cargo judges our own crates by file times, which COPY does not renew.
RUN --mount=type=cache,id=pupca-target,target=/src/target \
    target="$(rustc --print host-tuple)" \
    && cargo clean --locked --release --target "$target" --package pupca --package pupca-policy \
    && RUSTFLAGS="-C target-feature=+crt-static" cargo build --locked --release --target "$target" --bin pupca \
    && install -D "target/$target/release/pupca" /image/pupca
# Any user may create the data directory in /data, and then owns it.
# The public roots are for Vault and PostgreSQL; agents are never judged by them.
RUN install -d -m 1777 /image/data \
    && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
    && echo 'hosts: files dns' >/image/etc/nsswitch.conf

FROM scratch
LABEL org.opencontainers.image.title="pupca" \
      org.opencontainers.image.description="A Puppet certificate authority" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /image/ /
ENV PATH=/ PUPCA_DATA_DIR=/data/pupca
USER 65532:65532
VOLUME /data
EXPOSE 8140
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s CMD ["/pupca", "health"]
ENTRYPOINT ["/pupca"]
CMD ["serve"]
