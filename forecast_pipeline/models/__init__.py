"""Networks, baselines and the one training loop."""
