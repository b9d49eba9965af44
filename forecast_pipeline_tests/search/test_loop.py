"""The search loop on a stand-in for training, whose scores are a formula."""

import math

import pytest

from forecast_pipeline.models.examples import TrainingData
from forecast_pipeline.models.outcomes import Curve, Job, Outcome
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.search import pruning
from forecast_pipeline.search.confirm import best_trials, confirm
from forecast_pipeline.search.loop import Search
from forecast_pipeline.search.optimizers import OPTIMIZERS
from forecast_pipeline.search.settings import SearchSettings
from forecast_pipeline.search.space import Range, Space
from forecast_pipeline.search.trainer import Trainer

SPACE = Space(Recipe(lookback=24), {"dropout": Range(0.0, 0.9), "noise": Range(0.0, 1.0)})


class Formula:
    count, device = 1, "cpu"

    def __init__(self, backwards=False, stop_after=math.inf):
        self.trained, self.backwards, self.stop_after = [], backwards, stop_after

    def run(self, data, jobs):
        for position, job in list(enumerate(jobs))[:: -1 if self.backwards else 1]:
            if len(self.trained) >= self.stop_after:
                yield position, Outcome("cut", Curve())
                continue
            self.trained.append(job)
            recipe, scores = job.recipe, ()
            floor = (
                math.nan if recipe.dropout > 0.8 else (recipe.dropout - 0.2) ** 2 + (recipe.noise - 0.7) ** 2
            )
            while not (scores and job.verdict(scores)):
                scores += (floor + 1 / (1 + len(scores)),)
            ticks = tuple(map(float, range(1, len(scores) + 1)))
            yield (
                position,
                Outcome(job.verdict(scores), Curve(scores, scores, ticks, ticks), (job.seed,)),
            )


def search(optimizer="gwo", workers=None, cache=None, previous=None, **settings):
    trainer = Trainer(TrainingData("data", ()), workers or Formula(), {} if cache is None else cache)
    trials = Search(
        optimizer, SPACE, SearchSettings(**{"trials": 16, **settings}), trainer, previous_winner=previous
    )
    return sorted(trials, key=lambda trial: trial.number)


def results(trials):
    return [(trial.number, trial.params, trial.status, trial.score, trial.seconds) for trial in trials]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_search_cut_short_resumes_with_the_same_trials_in_any_finishing_order(optimizer):
    whole, cache, first, second = Formula(), {}, Formula(stop_after=7), Formula(backwards=True)
    unbroken = search(optimizer, whole)
    assert len(search(optimizer, first, cache)) < len(unbroken) == 16
    assert results(search(optimizer, second, cache)) == results(unbroken)
    assert len(first.trained) + len(second.trained) == len(whole.trained)


def test_optimizers_share_their_first_generation_and_are_charged_for_it():
    cache = {}
    first, second = search("gwo", cache=cache)[:4], search("pso", cache=cache)[:4]
    assert [trial.cached for trial in first + second] == [False] * 4 + [True] * 4
    assert results(first) == results(second)


def test_curves_pruned_by_one_search_do_not_change_another():
    cache = {}
    assert any(trial.status == "pruned" for trial in search("random", cache=cache))
    assert results(search("random", cache=cache, prune=False)) == results(search("random", prune=False))


def test_a_failed_trial_never_wins():
    trials = search("random", trials=40)
    assert any(trial.status == "failed" for trial in trials)
    assert {trial.status for trial in best_trials(trials, 40)} == {"finished"}


def test_a_pruned_trial_ranks_below_every_finished_one():
    finished, pruned = Outcome("finished", Curve((9.0,))), Outcome("pruned", Curve((2.0,)))
    told = pruning.ranking_scores([pruned, finished], [Outcome("finished", Curve((1.0,)))])
    assert told[0] > told[1] == 9


def test_trials_are_short_and_the_second_stage_of_gwo_bo_is_full_length():
    workers = Formula()
    trials = search("gwo-bo", workers, trial_steps=50, trial_share=0.5)
    lengths = [(job.recipe.steps, job.recipe.recent_share) for job in workers.trained]
    assert lengths[0] == (50, 0.5) and lengths[-1] == (SPACE.base.steps, 1.0)
    assert all(trial.full_length for trial in best_trials(trials, 1))


def test_a_warm_start_begins_at_the_earlier_winner_and_stays_near_it():
    trials = search(previous={"dropout": 0.45, "noise": 0.3})
    assert trials[0].params == {"dropout": 0.45, "noise": 0.3}
    assert all(0.2 <= trial.params["noise"] <= 0.4 for trial in trials)


def test_confirmation_trains_distinct_seeds_and_drops_what_diverges():
    workers = Formula()
    recipes = [SPACE.recipe({"dropout": dropout}) for dropout in (0.2, 0.9)]
    trainer = Trainer(TrainingData("data", ()), workers, {})
    (finalist, outcomes), diverged = confirm(recipes, trainer, seed=0, seeds=3)
    seeds = [replicate.seed for replicate in finalist.replicates]
    assert diverged is None and len(set(seeds)) == 3 and [o.weights[0] for o in outcomes] == seeds
    assert workers.trained[0] == Job(recipes[0], seeds[0], "weights")
