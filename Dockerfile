# docker build --build-arg VERSION=v1.2.3 -t onelane .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/onelane ./cmd/onelane \
 && mkdir /out/data

FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /out/onelane /usr/local/bin/onelane
# The default store, onelane.db, goes here.
COPY --from=build --chown=65532:65532 /out/data /data
WORKDIR /data
USER 65532:65532
EXPOSE 7410
ENTRYPOINT ["onelane"]
# This refuses to start without ONELANE_TOKEN.
CMD ["serve", "--listen", ":7410"]
