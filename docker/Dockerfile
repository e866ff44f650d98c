FROM python:3.15.1-slim-trixie AS base
ENV PATH=/opt/tailchain/venv/bin:$PATH
# One folder, so that the standard library's bytecode is carried over too.
ENV PYTHONPYCACHEPREFIX=/opt/tailchain/bytecode

FROM base AS build
WORKDIR /src
COPY docker/requirements.txt ./
RUN python3 -m venv /opt/tailchain/venv \
    && pip install --no-compile --no-deps --only-binary :all: -r requirements.txt
COPY README.md pyproject.toml docker/image/entrypoint.sh docker/image/warm.py ./
COPY app app
COPY workers workers
RUN pip install --no-compile --no-deps . && pip check && pip uninstall --yes pip setuptools \
    && rm -rf /opt/tailchain/bytecode \
    && NUMBA_CACHE_DIR=/opt/tailchain/kernels python -P warm.py \
    && cp entrypoint.sh /opt/tailchain/ && chmod -R a+rX /opt/tailchain

FROM base
COPY --from=build /opt/tailchain /opt/tailchain
ENV NUMBA_CACHE_DIR=/tmp/kernels
ENV HOME=/tmp
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["sh", "/opt/tailchain/entrypoint.sh"]
CMD ["--help"]
