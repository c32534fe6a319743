# See docs/deployment.md.
name: bipnet

services:
  redis:
    image: redis:7.4-alpine
    command: [redis-server, /etc/redis.conf, --dir, /data, --protected-mode, "no"]
    volumes:
      - ./deploy/redis.conf:/etc/redis.conf:ro
      - redis:/data
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # `up` runs it once, to export the demo model into an empty volume. `run` gives it other commands.
  train:
    build: {context: ., target: train}
    depends_on:
      redis: {condition: service_healthy}
    environment:
      BIPNET_REDIS_URL: redis://redis:6379/0 # so that `recommend` knows what is sold out
    volumes:
      - models:/app/artifacts
    networks: [store]
    cap_drop: [ALL]

  api:
    build: {context: ., target: cpu-serve}
    depends_on:
      redis: {condition: service_healthy}
      train: {condition: service_completed_successfully}
    ports:
      # Set BIPNET_API_KEY before publishing this on any other address.
      - 127.0.0.1:${PORT:-8000}:8000
    environment:
      BIPNET_REDIS_URL: redis://redis:6379/0
      BIPNET_ADMIN_KEY_FILE: keys/admin
      BIPNET_ALLOW_UNAUTHENTICATED: "true"
      BIPNET_ADMIN_KEY:
      BIPNET_API_KEY:
      BIPNET_WORKERS:
    volumes:
      - models:/app/artifacts:ro
      - keys:/app/keys
    networks: [default, store]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    restart: unless-stopped

networks:
  store: {internal: true}

volumes:
  keys:
  models:
  redis:
