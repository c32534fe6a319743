# export COMPOSE_FILE=docker-compose.yml:deploy/compose.gpu.yml
x-gpu: &gpu
  resources:
    reservations:
      devices:
        - {driver: nvidia, count: 1, capabilities: [gpu]}

services:
  # Names of their own keep these images from standing in for the CPU's.
  train:
    image: bipnet-train:gpu
    pull_policy: build
    build:
      args: {TORCH_INDEX: ""}
    deploy: *gpu

  api:
    image: bipnet-api:gpu
    pull_policy: build
    build: {target: gpu-serve}
    deploy: *gpu
