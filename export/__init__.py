"""The batch job: a trained network to a checked, live bundle."""
