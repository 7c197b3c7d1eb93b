"""The stacked networks against torch's own layers and optimizer."""

import numpy as np
import pytest

import fbrun
from fbrun_forecasters import MLP
from support import HISTORY, history, one, real_data
from test_forecasters import forecasts, nonlinear

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("dropout", [0, 0.25])
def test_each_network_in_a_stack_trains_as_torch_would_alone(dropout, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    from fbrun_forecasters.stack import Stack

    stack = Stack((5, 7, 4, 1), 3, MLP(batch_size=16, dropout=dropout, weight_decay=0.01, device=device))
    for slot in range(3):
        stack.reset(slot, np.random.default_rng(slot))
    torch.manual_seed(0)
    stack.batches.normal_()[..., -2] = 1
    for mask in stack.masks:
        mask.bernoulli_(1 - dropout).div_(1 - dropout)
    layers = [torch.nn.Linear(*shape, device=device) for shape in ((5, 7), (7, 4), (4, 1))]
    for layer, matrix in zip(layers, stack.layers(stack.weights[1]), strict=True):
        layer.load_state_dict({"weight": matrix[:-1].T, "bias": matrix[-1]})

    stack.advance()
    optimizer = torch.optim.RMSprop(torch.nn.ModuleList(layers).parameters(), lr=0.001, weight_decay=0.01)
    for step, batch in enumerate(stack.batches[1]):
        values = batch[:, :-2]
        for index, layer in enumerate(layers[:-1]):
            values = layer(values).relu() * (stack.masks[index][1, step] if dropout else 1)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(layers[-1](values), batch[:, -1:]).backward()
        optimizer.step()
    for layer, matrix in zip(layers, stack.layers(stack.weights[1]), strict=True):
        torch.testing.assert_close(matrix, torch.vstack([layer.weight.T, layer.bias]))


@pytest.mark.parametrize("firms, scale", [(500, 1), (5000, 1e10)])
def test_it_beats_ridge_where_the_truth_is_nonlinear_in_any_units(firms, scale):
    results = fbrun.run(nonlinear(firms, scale), forecasters=["mlp", "ridge"], tests="accuracy", jobs=1, **HISTORY)
    mlp, ridge = (one(results, forecaster=name, term="mse").estimate / scale**2 for name in ("mlp", "ridge"))
    assert 0.9 < mlp < 0.6 * ridge  # the noise alone has variance 1


def test_it_beats_the_random_walk_on_real_earnings_in_dollars():
    roles = {"entity": "ticker", "time": "period_end", "outcome": "netIncome", "refit": "1y", "predictors": "all"}
    results = fbrun.run(real_data("sec/annual.csv"), forecasters=["mlp", "random_walk"], tests="accuracy", **roles)
    assert (
        one(results, forecaster="mlp", term="mse").estimate
        < one(results, forecaster="random_walk", term="mse").estimate
    )


def test_a_filing_error_among_the_held_out_rows_does_not_unbound_later_ones():
    frame = history()
    frame.loc[(frame.firm == "F001") & (frame.fyend > "2005"), "signal"] = 2.77e6
    assert forecasts(frame, MLP(epochs=5), jobs=1).abs().max() < 30


def test_early_stopping_and_the_ensemble():
    def run(**options):
        return fbrun.run(history(), forecasters=MLP(**options), tests="mz", refit="5y", jobs=1, **HISTORY)

    stopped, capped = run(ensemble=2, patience=3), run(ensemble=1, patience=None, epochs=40)
    assert all(len(epochs) == 2 and max(epochs) < 40 for epochs in stopped.details.epochs)
    assert all(epochs == [40] for epochs in capped.details.epochs)
    best = stopped.details.sort_values("cutoff").epochs.iloc[-1][0]
    patient, hurried = (
        run(ensemble=1, patience=3, epochs=epochs).forecasts.forecast.iloc[-1] for epochs in (100, best)
    )
    assert patient == hurried != stopped.forecasts.forecast.iloc[-1]


@pytest.mark.parametrize("options", [{"weight_decay": 3}, {"dropout": 0.9}])
def test_regularization_narrows_the_forecasts(options):
    free, held = (
        forecasts(history(), MLP(epochs=10, patience=None, **each), refit="5y", jobs=1) for each in ({}, options)
    )
    assert held.std() < 0.7 * free.std()


def test_widths_are_one_value_and_a_list_of_them_is_tuned():
    options = {"mlp.widths": "4,2;8", "mlp.epochs": 2}
    results = fbrun.run(history(), forecasters="mlp", tests="mz", options=options, refit="5y", jobs=1, **HISTORY)
    assert set(map(tuple, results.details.widths)) <= {(4, 2), (8,)} and len(results.details)
