FROM debian:12-slim AS build
COPY . /source
RUN /source/dev package

FROM debian:12-slim
COPY --from=build /source/build/package/forebay_*.deb /tmp/
# A fixed number, since Kubernetes cannot tell from a name that a user is not root.
RUN useradd --uid 10001 --user-group --home-dir /var/lib/forebay forebay \
 && apt-get update \
 && apt-get install -y --no-install-recommends /tmp/forebay_*.deb \
 && rm -rf /tmp/forebay_*.deb /var/lib/apt/lists/*
USER 10001:10001
VOLUME /var/lib/forebay
EXPOSE 9464
ENTRYPOINT ["forebay"]
CMD ["run"]
