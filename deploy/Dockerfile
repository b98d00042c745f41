# From the repository's root: docker build -f deploy/Dockerfile -t durable-council .
FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/council \
 && /opt/council/bin/pip install --no-cache-dir -c /source/constraints.txt "/source[postgres,grpc,azure,bedrock,vertex]"

FROM python:3.13-slim
RUN useradd --uid 10001 --user-group --no-log-init --create-home --home-dir /var/lib/council council
COPY --from=build /opt/council /opt/council
ENV PATH=/opt/council/bin:$PATH \
    COUNCIL_HOME=/var/lib/council \
    PYTHONUNBUFFERED=1
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/council
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["council"]
CMD ["worker", "--health-port", "8080", "--health-host", "0.0.0.0"]
