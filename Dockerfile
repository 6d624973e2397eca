FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/tocsin \
    && /opt/tocsin/bin/pip install --no-cache-dir --constraint /source/requirements.lock "/source[ses]"

FROM python:3.11-slim
COPY --from=build /opt/tocsin /opt/tocsin
ENV PATH=/opt/tocsin/bin:$PATH
# Any other user will do as well. A number lets Kubernetes see that it is not root.
USER 10001:10001
EXPOSE 8730
# The daemon does not answer while it migrates.
HEALTHCHECK --timeout=15s --start-period=10m CMD ["tocsin", "status"]
ENTRYPOINT ["tocsin"]
CMD ["run"]
