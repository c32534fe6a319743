"""What the trainer and the service must agree on."""
