import numpy as np
import pytest
import torch
from torch import nn

from forecast_pipeline.models.batches import Batch, Batches
from forecast_pipeline.models.layers import Block, Pool, sinusoids
from forecast_pipeline.models.lead_features import Leads
from forecast_pipeline.models.networks import BODIES, seeded_network
from forecast_pipeline.models.recipe import Structure
from forecast_pipeline_tests.training_data import training_data, wave


@pytest.fixture(scope="module")
def fold():
    return training_data(wave()).folds[0]


def inputs(fold, count=5):
    return Batches(fold.rows)[torch.as_tensor(fold.whole.origins[:count])], torch.as_tensor(
        fold.whole.given[:count]
    )


@pytest.mark.parametrize("model", BODIES)
@pytest.mark.parametrize("recursive", [False, True])
def test_an_untrained_network_is_its_anchor(fold, model, recursive):
    network = seeded_network(
        Structure(model=model, lookback=24, head="correction", recursive=recursive), fold.rows.layout, 0
    )
    batch, guides = inputs(fold)
    assert torch.equal(network(batch, guides, None), guides[..., :1])


@pytest.mark.parametrize("model", BODIES)
def test_an_untrained_per_lead_head_is_a_normal_distribution_around_its_anchor(fold, model):
    network = seeded_network(Structure(model=model, lookback=24), fold.rows.layout, 0)
    batch, leads = (
        kind(*map(torch.as_tensor, own))
        for kind, own in ((Batch, fold.valid.batch), (Leads, fold.valid.leads))
    )
    deviations = (network(batch, None, leads).detach() - leads.base[..., None]) / leads.unit[..., None]
    np.testing.assert_allclose(deviations[3, 2, [0, 3, 7, 11]], [0, -1.2816, 0, 1.2816], atol=1e-3)


@pytest.mark.parametrize("positions", ["sinusoidal", "learned", "channel"])
@pytest.mark.parametrize("pooling", ["last", "mean", "attention"])
def test_an_encoder_tells_the_order_of_its_tokens(positions, pooling):
    torch.manual_seed(0)
    body, _ = BODIES["transformer"](3, Structure(lookback=4, patch=1, positions=positions, pooling=pooling))
    tokens = torch.randn(2, 4, 3)
    assert not torch.allclose(body(tokens), body(tokens[:, [1, 0, 2, 3]]), atol=1e-5)


def test_a_block_equals_the_stock_encoder_layer():
    block, stock = Block(16, 4), nn.TransformerEncoderLayer(16, 4, 32, 0.0, batch_first=True)
    stock.self_attn.in_proj_weight, stock.self_attn.in_proj_bias = block.project.weight, block.project.bias
    stock.self_attn.out_proj, stock.linear1, stock.linear2 = block.merge, block.feed[0], block.feed[2]
    tokens = torch.randn(3, 5, 16)
    torch.testing.assert_close(block(tokens), stock(tokens))


def test_last_pooling_joins_the_final_state_of_each_direction():
    sequence, (states, _) = nn.LSTM(3, 4, batch_first=True, bidirectional=True)(torch.randn(2, 5, 3))
    torch.testing.assert_close(Pool(8, Structure(), both_ways=True)(sequence), torch.cat([*states], dim=1))


def test_sinusoids_follow_the_formula():
    np.testing.assert_allclose(
        sinusoids(3, 4)[2], [np.sin(2), np.cos(2), np.sin(0.02), np.cos(0.02)], rtol=1e-5
    )


def test_a_recursive_network_feeds_its_first_step_back(fold):
    network = seeded_network(Structure(lookback=24, recursive=True, anchor=False), fold.rows.layout, 0)
    batch, guides = inputs(fold)
    first = network.emit(batch, guides)
    moved = batch._replace(target=torch.cat([batch.target, first], dim=1), clock=batch.clock[:, 1:])
    torch.testing.assert_close(
        network(batch, guides, None)[:, :2, 0], torch.cat([first, network.emit(moved, guides)], 1)
    )
