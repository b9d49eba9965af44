"""The stages of a tune in order, without Dagster."""

from forecast_pipeline.stages import data
from forecast_pipeline.stages.baselines import baselines
from forecast_pipeline.stages.champion import champion
from forecast_pipeline.stages.deployment import deployed_model
from forecast_pipeline.stages.forecast import forecast
from forecast_pipeline.stages.refit import final_model, test_metrics
from forecast_pipeline.stages.run import Run
from forecast_pipeline.stages.search import search_result
from forecast_pipeline.storage.project import Dataset


def tune(dataset: Dataset, run: Run = Run()) -> None:
    """Everything but the report."""
    run = Run(run.report, run.deadline_for(dataset.settings))
    for stage in (data.raw_series, data.clean_series, data.scaled_splits, data.windows):
        stage(dataset)
    baselines(dataset, run)
    optimizers = dataset.settings.optimizers
    for index, optimizer in enumerate(optimizers):
        search_result(dataset, optimizer, run.share(len(optimizers) - index))
        final_model(dataset, optimizer)
        test_metrics(dataset, optimizer)
    champion(dataset)
    deployed_model(dataset, run)
    forecast(dataset)
