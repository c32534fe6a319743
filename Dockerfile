FROM python:3.11-slim-bookworm AS source
# The user has no entry in /etc/passwd, so libraries take its name and home from here.
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONUNBUFFERED=1 USER=bipnet HOME=/tmp
WORKDIR /app
RUN install -d -o 10001 -g 10001 artifacts keys reports
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY bipnet bipnet
COPY bundle bundle
COPY evaluation evaluation
COPY export export
COPY ingest ingest
COPY model model
COPY service service
ENTRYPOINT ["bipnet"]

FROM source AS train
# PyTorch's CPU build is several GB smaller. Leave this empty for its default build, with CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
# hadolint ignore=DL3013
RUN pip install -c constraints.txt ${TORCH_INDEX:+--no-deps --index-url "$TORCH_INDEX"} torch \
    && pip install -c constraints.txt ".[cpu,demo]"
WORKDIR /app
USER 10001:10001
CMD ["demo", "--export-to", "artifacts"]

FROM source AS gpu-serve
RUN pip install -c constraints.txt ".[gpu]"
WORKDIR /app
USER 10001:10001
ENV BIPNET_HOST=0.0.0.0 BIPNET_PORT=8000 BIPNET_DEVICE=cuda
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-m", "bipnet.service.probe"]
CMD ["serve"]

FROM source AS cpu-serve
RUN pip install -c constraints.txt ".[cpu]"
WORKDIR /app
USER 10001:10001
ENV BIPNET_HOST=0.0.0.0 BIPNET_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-m", "bipnet.service.probe"]
CMD ["serve"]
