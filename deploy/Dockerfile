# From the repository's root:
#   docker build -f deploy/Dockerfile -t portcullis:0.1.0 .
#   docker build -f deploy/Dockerfile -t portcullis-example:0.1.0 --target example .
# The runtime image must have the builder's glibc or a newer one, libgcc and the CA roots.
ARG RUST_IMAGE=rust:1.95.0-slim-bookworm
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12:nonroot

FROM ${RUST_IMAGE} AS dependencies
ARG PROFILE=release
WORKDIR /build
COPY Cargo.toml Cargo.lock ./
# Cargo rejects a manifest whose benchmarks are missing.
COPY benches benches
# An empty program compiles the dependencies into a layer that outlives changes to the source.
# It is cleaned away, or Cargo would take it for newer than the real source and keep it.
RUN mkdir src \
    && echo 'fn main() {}' | tee build.rs > src/main.rs \
    && cargo build --locked --profile "$PROFILE" \
    && cargo clean --locked --profile "$PROFILE" --package portcullis

FROM dependencies AS build
ARG PROFILE=release
COPY . .
RUN cargo install --locked --profile "$PROFILE" --path . --root /out --bin portcullis

FROM ${RUNTIME_IMAGE} AS portcullis
COPY --from=build /out/bin/portcullis /usr/local/bin/portcullis
USER 65532:65532
EXPOSE 9001 9002 9003
HEALTHCHECK --interval=10s --timeout=3s --start-period=10s CMD ["/usr/local/bin/portcullis", "health"]
ENTRYPOINT ["/usr/local/bin/portcullis"]
CMD ["serve"]

# Built apart, so that the features which dev-dependencies turn on stay out of the sidecar.
FROM build AS build-example
ARG PROFILE=release
RUN cargo install --locked --profile "$PROFILE" --path . --root /out --example app

FROM ${RUNTIME_IMAGE} AS example
COPY --from=build-example /out/bin/app /usr/local/bin/app
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/app"]

# The last stage is the default target.
FROM portcullis
