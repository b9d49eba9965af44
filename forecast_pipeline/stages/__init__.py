"""One function per asset, free of Dagster: load the upstream artifacts, compute, store."""
