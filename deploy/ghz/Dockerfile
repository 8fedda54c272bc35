FROM golang:1.25 AS build
RUN CGO_ENABLED=0 go install github.com/bojand/ghz/cmd/ghz@v0.121.0

FROM scratch
COPY --from=build /go/bin/ghz /ghz
USER 10001
ENTRYPOINT ["/ghz"]
