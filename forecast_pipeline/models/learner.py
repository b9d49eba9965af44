"""The one training loop, for trials, confirmation runs and refits, on any device."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from forecast_pipeline.models.augment import augment
from forecast_pipeline.models.batches import Batch, Batches
from forecast_pipeline.models.cuda_graph import GraphedStep
from forecast_pipeline.models.distribution import QUANTILES
from forecast_pipeline.models.examples import Fold, TrainingData, Validation, fitness_of
from forecast_pipeline.models.heads import Correction, PerLead
from forecast_pipeline.models.lead_features import Leads
from forecast_pipeline.models.networks import seeded_network
from forecast_pipeline.models.outcomes import Curve, Job, Outcome, Status, Weights
from forecast_pipeline.models.parameters import flattened, weights_of, with_weights
from forecast_pipeline.models.regression import HUBER_WIDTH
from forecast_pipeline.models.schedule import Schedule

EVALUATION_BATCH = 256
POINT_SHARE, PINBALL_SHARE = 0.5, 3.0  # a pinball loss is about a quarter of an absolute error
GAIN_COST = 0.08
LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mse": functional.mse_loss,
    "mae": functional.l1_loss,
    "huber": partial(functional.huber_loss, delta=HUBER_WIDTH),
}


def train(
    data: TrainingData,
    job: Job,
    device: str = "cpu",
    cuda_graphs: bool = False,
    cancelled: Callable[[], bool] = lambda: False,
) -> Outcome:
    """Train one network per fold in step, checking all of them together."""
    learners = [Learner(fold, job, device, cuda_graphs and device.startswith("cuda")) for fold in data.folds]
    started = time.perf_counter()  # a process's first learner also imports much of torch
    checks: list[tuple[float, float, float, float]] = []
    best: list[Weights] = []
    status: Status | None = None
    while status is None:
        losses = [
            learner.advance(len(checks) + 1, lambda: time.time() > job.deadline or cancelled())
            for learner in learners
        ]
        if None in losses:
            status = "cut"
            break
        loss = float(np.mean(np.array(losses, dtype=float)))
        score = loss if job.stop_at else _score(learners, data)
        checks.append((score, loss, learners[0].epochs, time.perf_counter() - started))
        scores = tuple(check[0] for check in checks)
        if job.stop_at and math.isfinite(score):
            status = "finished" if len(checks) == job.stop_at else None
        else:
            status = job.verdict(scores)
        if job.keep != "curve" and (job.stop_at or score < min(scores[:-1], default=math.inf)):
            best = [weights_of(learner.network) for learner in learners]

    return Outcome(status, Curve(*zip(*checks, strict=True)), () if status == "failed" else tuple(best))


def _score(learners: list["Learner"], data: TrainingData) -> float:
    parts = [
        (learner.predict(valid), valid.actual, valid.unit)
        for learner, fold in zip(learners, data.folds, strict=True)
        if (valid := fold.valid)
    ]
    predicted, actual, unit = (np.concatenate(part) for part in zip(*parts, strict=True))
    return fitness_of(predicted, actual, unit, data.fitness)


def _draw(used: np.ndarray, schedule: Schedule, shuffled: bool, seed: int, device: str) -> Iterator[Tensor]:
    """Batches of one size, epoch after epoch. An epoch's last batch is filled up from its first."""
    shape, random = (schedule.steps_per_epoch, schedule.batch_size), np.random.default_rng(seed)
    while True:
        order = random.permutation(used) if shuffled else used
        yield from torch.as_tensor(np.resize(order, shape), device=device)


class Learner:
    """One network with its gradient method and its stream of batches.

    Nothing that it holds refers back to it, so its memory is free the moment that a training ends.
    """

    def __init__(self, fold: Fold, job: Job, device: str, graphed: bool) -> None:
        recipe, examples = job.recipe, fold.per_lead if job.recipe.per_lead else fold.whole
        self.recipe, self.device = recipe, device
        self.network = seeded_network(recipe, fold.rows.layout, job.seed).to(device)
        if job.start_from is not None:
            with_weights(self.network, job.start_from)
        self.generator = torch.Generator(device).manual_seed(job.seed)
        self.batches = Batches(fold.rows, device, recipe.window)
        self.origins, self.given, self.target = (
            torch.as_tensor(array, device=device)
            for array in (examples.origins, examples.given, examples.target)
        )
        self.probabilities = torch.tensor(QUANTILES, dtype=torch.float32, device=device)
        head = self.network.head
        # Errors count in units of the anchor's, so that one clip and one Huber band suit any series.
        self.unit = head.calibrate(self.given[..., 0], self.target) if isinstance(head, Correction) else 1.0
        by_age = np.argsort(examples.recency, kind="stable")
        used = by_age[-math.ceil(recipe.recent_share * len(by_age)) :: recipe.stride]
        self.schedule = Schedule(recipe, len(used))
        self.stream = _draw(used, self.schedule, recipe.order == "shuffled", job.seed, device)
        self.steps_done = 0

        # One update of one vector beats thirty small ones. On a GPU, cuDNN lays out an LSTM itself.
        self.parameters = [flattened(self.network)] if device == "cpu" else list(self.network.parameters())
        # A captured step reads the learning rate from the device; otherwise a float is cheaper.
        rate = torch.tensor(recipe.learning_rate, device=device) if graphed else recipe.learning_rate
        methods: dict[str, Callable[..., torch.optim.Optimizer]] = {
            "adam": partial(torch.optim.Adam, capturable=graphed),
            "adamw": partial(torch.optim.AdamW, capturable=graphed),
            "sgd": partial(torch.optim.SGD, momentum=0.9),
        }
        method = methods[recipe.descent]
        self.descent = method(self.parameters, lr=rate, weight_decay=recipe.weight_decay, fused=True)
        if device == "cpu":
            # Each step of Adam asks whether the GPU is capturing, which opens it. Releases differ in name.
            for name in ("_accelerator_graph_capture_health_check", "_cuda_graph_capture_health_check"):
                setattr(self.descent, name, lambda: None)
        self.graph = GraphedStep(self.generator) if graphed else None

    @property
    def epochs(self) -> float:
        return self.steps_done / self.schedule.steps_per_epoch

    def advance(self, check: int, interrupted: Callable[[], bool]) -> float | None:
        """Train up to a check and return the mean loss on the way, or None if interrupted."""
        self.network.train()
        steps = range(self.steps_done, self.schedule.step_of(check))
        total = torch.zeros((), device=self.device)
        group = self.descent.param_groups[0]
        for step in steps:
            if interrupted():
                return None
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(self.schedule.learning_rate(step))
            else:
                group["lr"] = self.schedule.learning_rate(step)
            chosen = next(self.stream)
            total += self.graph(self._step, chosen) if self.graph else self._step(chosen)
        self.steps_done = steps.stop
        return total.item() / len(steps)

    def _step(self, chosen: Tensor) -> Tensor:
        recipe = self.recipe
        batch, given, target = self.batches[self.origins[chosen]], self.given[chosen], self.target[chosen]
        history, given, target = augment(batch.target, given, target, recipe, self.generator)
        loss = self._loss(batch._replace(target=history), given, target)
        self.descent.zero_grad(set_to_none=False)
        loss.backward()
        if recipe.clip == "norm":
            torch.nn.utils.clip_grad_norm_(self.parameters, recipe.clip_at)
        elif recipe.clip == "value":
            torch.nn.utils.clip_grad_value_(self.parameters, recipe.clip_at)
        self.descent.step()
        return loss.detach()

    def _loss(self, batch: Batch, given: Tensor, target: Tensor) -> Tensor:
        recipe, network, head = self.recipe, self.network, self.network.head
        if isinstance(head, PerLead):
            noise = torch.randn(
                (*given.shape[:2], len(head.relevance)), generator=self.generator, device=self.device
            )
            predicted = head(self._drop(network.read(batch)[0]), given, recipe.feature_noise * noise)
        else:
            predicted, target = network.emit(batch, given, self._drop)[..., None], target[:, : network.leads]
        errors = torch.where(target.isnan()[..., None], 0.0, target[..., None] - predicted) / self.unit
        loss = LOSSES[recipe.loss](errors[..., 0], torch.zeros_like(target))
        if not isinstance(head, PerLead):
            return loss
        pinball = (errors[..., 1:] * (self.probabilities - (errors[..., 1:] < 0).float())).mean()
        return POINT_SHARE * loss + PINBALL_SHARE * pinball + GAIN_COST * head.gains.mean()

    def _drop(self, summary: Tensor) -> Tensor:
        """Dropout from this learner's own generator, so that trials side by side do not affect each other."""
        if not self.recipe.dropout:
            return summary
        kept = torch.rand(summary.shape, generator=self.generator, device=self.device) >= self.recipe.dropout
        return summary * (kept / (1 - self.recipe.dropout))

    @torch.no_grad()
    def predict(self, valid: Validation) -> np.ndarray:
        """Point forecasts in the target's unit."""
        self.network.eval()
        parts = []
        for start in range(0, len(valid.actual), EVALUATION_BATCH):
            batch, (guides,), leads = (
                [
                    torch.as_tensor(array[start : start + EVALUATION_BATCH], device=self.device)
                    for array in group
                ]
                for group in (valid.batch, [valid.guides], valid.leads)
            )
            parts.append(self.network(Batch(*batch), guides, Leads(*leads))[..., 0])
        return torch.cat(parts).cpu().numpy() * valid.scale + valid.offset
