"""What is kept on disk: artifacts, trials, datasets and model versions."""
