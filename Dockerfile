FROM debian:12-slim AS build
COPY . /source
RUN /source/dev bundle

# `./dev package` supplies this stage from its own build, and so makes the same image.
FROM scratch AS files
COPY --from=build /source/build/release/image/ /

FROM scratch
COPY --from=files / /
# A fixed number, since Kubernetes cannot tell from a name that a user is not root.
COPY --from=files --chown=10001:10001 /var/lib/ /var/lib/
USER 10001:10001
ENV PATH=/usr/bin
VOLUME /var/lib/forebay
EXPOSE 9464
ENTRYPOINT ["forebay"]
CMD ["run"]
