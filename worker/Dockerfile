# Build from the repository's root: docker build -f worker/Dockerfile .
ARG NODE_IMAGE=node:20-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /opt/swetrial
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM ${NODE_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git python3-venv \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/swetrial /opt/swetrial
WORKDIR /opt/swetrial
RUN PIP_NO_CACHE_DIR=1 node -e 'import("./dist/worker/grader/harness.js").then((harness) => harness.ensureHarness())'
ENTRYPOINT ["node", "dist/src/cli/main.js"]
CMD ["worker"]
