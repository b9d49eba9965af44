"""The speed baseline: one Transformer-BiLSTM trial trained the tutorials' way, on stock layers.

A token per step, look-back 48, min-max scaling, Adam, batch 64, up to 30 epochs with patience 10.
"""

import numpy as np
import torch
from torch import nn

LOOKBACK = 48


class StockNetwork(nn.Module):
    def __init__(self, horizon: int, width: int = 32, heads: int = 4, hidden: int = 64) -> None:
        super().__init__()
        self.project = nn.Linear(1, width)
        self.positions = nn.Parameter(torch.randn(LOOKBACK, width) * 0.02)
        self.block = nn.TransformerEncoderLayer(width, heads, 2 * width, dropout=0.0, batch_first=True)
        self.recurrent = nn.LSTM(width, hidden, bidirectional=True, batch_first=True)
        self.dropout = nn.Dropout(0.2)
        self.output = nn.Linear(2 * hidden, horizon)

    def forward(self, history: torch.Tensor) -> torch.Tensor:
        tokens = self.block(self.project(history.unsqueeze(-1)) + self.positions)
        states = self.recurrent(tokens)[1][0]  # (direction, batch, hidden)
        return self.output(self.dropout(states.transpose(0, 1).flatten(1)))


def forecast(values: np.ndarray, horizon: int, train_end: int, valid_end: int, at: np.ndarray) -> np.ndarray:
    """Train on the rows before `train_end`, stop on those before `valid_end`, forecast from rows `at`."""
    torch.manual_seed(0)
    low, span = values[:train_end].min(), np.ptp(values[:train_end])
    # Row i holds the window whose first forecast row is i + LOOKBACK.
    windows = torch.tensor((values - low) / span).unfold(0, LOOKBACK + horizon, 1)
    train = windows[: train_end - LOOKBACK - horizon + 1].contiguous()
    valid = windows[train_end - LOOKBACK : valid_end - LOOKBACK - horizon + 1].contiguous()
    network = StockNetwork(horizon)
    adam = torch.optim.Adam(network.parameters(), lr=1e-3)

    def error(batch: torch.Tensor) -> torch.Tensor:
        return nn.functional.mse_loss(network(batch[:, :LOOKBACK]), batch[:, LOOKBACK:])

    errors, predictions = [], []
    while len(errors) < 30 and (not errors or len(errors) - 1 - np.argmin(errors) < 10):
        network.train()
        for rows in torch.randperm(len(train)).split(64):
            adam.zero_grad()
            error(train[rows]).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            adam.step()
        network.eval()
        with torch.no_grad():
            errors.append(error(valid).item())
            predictions.append(network(windows[at - LOOKBACK, :LOOKBACK]).numpy())
    return predictions[np.argmin(errors)] * span + low
