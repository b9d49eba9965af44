"""What a model is called and coloured, on the page, in a notebook and in Dagster. Files use its key."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

HAND_SET = "hand_set_"
NETWORKS = {
    "lstm": "LSTM",
    "bilstm": "BiLSTM",
    "transformer": "Transformer",
    "transformer_bilstm": "Transformer-BiLSTM",
    "transformer_bilstm_parallel": "Transformer beside BiLSTM",
    "mlp": "MLP",
}
# Okabe and Ito's palette goes to the models that most often share a figure, and Tol's to the others.
OPTIMIZERS = {
    "gwo": ("grey wolf", "#009e73"),
    "woa": ("whale", "#882255"),
    "pso": ("particle swarm", "#56b4e9"),
    "bo": ("Bayesian search", "#332288"),
    "gwo-bo": ("grey wolf, then Bayesian", "#999933"),
    "woa-bo": ("whale, then Bayesian", "#ee3377"),
    "tpe": ("Parzen estimators", "#aa4499"),
    "random": ("random search", "#664411"),
}
MODELS = {
    "champion": ("champion", "#0072b2"),
    "naive": ("repeating the last value", "#a6761d"),
    "seasonal_naive": ("repeating the last {season}", "#e69f00"),
    "linear": ("linear regression", "#d55e00"),
    "seasonal_profile": ("seasonal profile", "#cc6677"),
    "ets": ("exponential smoothing", "#b8a000"),
    "theta": ("theta method", "#cc3311"),
    "trees": ("boosted trees", "#117733"),
    "chronos": ("Chronos, pretrained", "#cc79a7"),
    "exported": ("blend for ONNX", "#6699cc"),
}
UNTUNED = dict(zip(NETWORKS, ("#aab4be", "#8793a0", "#6b7785", "#4f5b68", "#38434f", "#c3cad2"), strict=True))
SPARE = ("#7b3fe4", "#00868b", "#b03060", "#5f7f00", "#8b5a8b")  # for users' own forecasters and columns


@dataclass(frozen=True)
class Names:
    season: str = "season"  # such as "day" or "12 steps"
    networks: Mapping[str, str] = field(default_factory=dict)  # by key, the structure of each tuned network
    present: tuple[str, ...] = ()  # the user's own forecasts

    def in_text(self, key: str) -> str:
        """`gwo` is an optimizer's winner, and `gwo #2` its runner-up."""
        optimizer, _, place = key.partition(" #")
        if key in self.present:
            return f"your forecast “{key}”"
        if key in self.networks or optimizer in OPTIMIZERS:
            network = NETWORKS.get(self.networks.get(key, ""), "network")
            rank = "" if not place else " (runner-up)" if place == "2" else f" (finalist {place})"
            return f"{network}, tuned by {optimizer_name(optimizer)}{rank}"
        if key.startswith(HAND_SET):
            return f"{NETWORKS[key.removeprefix(HAND_SET)]}, untuned"
        return MODELS[key][0].format(season=self.season) if key in MODELS else key

    def title(self, key: str) -> str:
        text = self.in_text(key)
        return capital(text) if text != key or key in MODELS else key


def optimizer_name(key: str) -> str:
    return OPTIMIZERS[key][0] if key in OPTIMIZERS else key


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def colour(key: str) -> str:
    if known := MODELS.get(key) or OPTIMIZERS.get(key.partition(" #")[0]):
        return known[1]
    untuned = key.startswith(HAND_SET) and UNTUNED.get(key.removeprefix(HAND_SET))
    return untuned or SPARE[zlib.crc32(key.encode()) % len(SPARE)]
