"""Where trainings run: in this process, in worker processes, side by side on a GPU, or on a cluster."""

from forecast_pipeline.search.settings import ComputeSettings
from forecast_pipeline.search.workers.base import Workers
from forecast_pipeline.search.workers.cluster import ClusterWorkers
from forecast_pipeline.search.workers.devices import resolve_device
from forecast_pipeline.search.workers.processes import ProcessWorkers, default_count
from forecast_pipeline.search.workers.threads import ThreadWorkers

__all__ = ["Workers", "resolve_device", "workers_for"]


def workers_for(settings: ComputeSettings) -> Workers:
    if settings.scheduler:
        return ClusterWorkers(settings.scheduler, settings.device, settings.cuda_graphs)
    device = resolve_device(settings.device)
    if device == "cuda":
        return ThreadWorkers(settings.workers or 4, device, settings.cuda_graphs)
    count = settings.workers or default_count()
    return ThreadWorkers(1, device) if count == 1 or device == "mps" else ProcessWorkers(count)
