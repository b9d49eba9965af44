"""The search space, the optimizers, the one search loop and its workers."""
