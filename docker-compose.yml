# A fleet's Redis and its workers: see docs/fleet.md.
name: swetrial

services:
  redis:
    image: ${REDIS_IMAGE:-redis:7}
    user: redis
    environment:
      REDIS_PASSWORD: ${REDIS_PASSWORD:?set it in .env, to the output of openssl rand -hex 24}
    # The settings come on standard input, which keeps the password off the command line.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<EOF
        requirepass $$REDIS_PASSWORD
        dir /data
        appendonly yes
        appendfsync always
        maxmemory-policy noeviction
        EOF
    healthcheck:
      test: REDISCLI_AUTH=$$REDIS_PASSWORD redis-cli ping | grep PONG
      interval: 2s
      retries: 60
    ports:
      - 127.0.0.1:${REDIS_PORT:-6379}:6379
    volumes:
      - redis:/data
    restart: unless-stopped

  worker:
    build:
      context: .
      dockerfile: worker/Dockerfile
      args: [NODE_IMAGE]
    command: [worker, --concurrency, "${CONCURRENCY:-4}"]
    init: true
    environment:
      - SWETRIAL_REDIS_URL=redis://:${REDIS_PASSWORD}@redis:6379
      - OPENAI_API_KEY
      - OPENAI_BASE_URL
      - ANTHROPIC_API_KEY
      - ANTHROPIC_BASE_URL
      - SWETRIAL_REGISTRY_MIRROR
      - SWETRIAL_DISK_BUDGET_GB
      - SWETRIAL_TRUST_GRADING
    volumes:
      # Task containers run beside the worker, on the host's engine.
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    depends_on:
      redis: { condition: service_healthy }
    restart: unless-stopped

volumes:
  redis:
