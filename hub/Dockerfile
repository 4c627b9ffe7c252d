# Build from the top of the checkout: docker build -f hub/Dockerfile -t lore-hub .
FROM python:3.13-slim AS build
COPY . /src
RUN python -m venv /opt/lore \
 && /opt/lore/bin/pip install --no-cache-dir --constraint /src/requirements-dev.txt "/src[postgres]"

FROM python:3.13-slim
COPY --from=build /opt/lore /opt/lore
RUN useradd --system --uid 10001 lore && install -d -o lore /data
USER lore
ENV PATH=/opt/lore/bin:$PATH LORE_HUB_DB=/data/hub.db
VOLUME /data
EXPOSE 8770
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8770/health', timeout=15)"]
CMD ["lore-hub", "serve", "--host", "0.0.0.0"]
