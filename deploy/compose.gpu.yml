# docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up --build
x-gpu: &gpu
  resources:
    reservations:
      devices:
        - {driver: nvidia, count: 1, capabilities: [gpu]}

services:
  train:
    build:
      args: {TORCH_INDEX: ""}
    deploy: *gpu

  api:
    build: {target: gpu-serve}
    deploy: *gpu
