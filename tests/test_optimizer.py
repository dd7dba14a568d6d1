from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from anagram_core import AnagramError, View, generate
from anagram_core.method.guidance import Guidance
from anagram_core.method.losses import semantic_loss, structure_loss
from anagram_core.method.optimizer import Objective, optimize
from anagram_core.method.routes import Route
from anagram_core.method.text import Prompts, Text, cycled
from anagram_core.settings import PRESETS

SIGMA = 4.0817


@pytest.fixture
def guidance(pocket):
    texts = [pocket.encode("a duck"), pocket.encode("a red rabbit", "rabbit")]
    prompts = Prompts.assemble(texts, [None, None], PRESETS["published"])
    return Guidance(pocket.denoiser, prompts, SIGMA, cfg=2.0)


@pytest.fixture
def latent(pocket):
    shape = 3, pocket.latent_channels, 8, 8
    return SIGMA * torch.randn(shape, generator=torch.Generator().manual_seed(0))


def route(**options):
    return Route((View(), View.parse("rotate_90")), (1, 1), PRESETS["published"].changed(**options))


def run(guidance, latent, **options):
    with torch.no_grad():
        return optimize(guidance, route(**options), route().spread(latent), lambda: None)


def test_one_null_vector_descends_as_a_full_null_of_zeros_would(guidance, latent):
    zeros = Text(torch.zeros_like(guidance.prompts.text.embedding))
    full = replace(guidance, prompts=replace(guidance.prompts, null=zeros))
    options = {"iterations": 3, "null_rate": 1e-3, "latent_rate": 0}
    losses = run(guidance, latent, **options).losses
    assert not torch.equal(losses[0], losses[-1])
    torch.testing.assert_close(losses, run(full, latent, **options).losses, rtol=1e-3, atol=1e-4)


def test_split_routing_sends_each_loss_to_its_own_variable(guidance, latent):
    null = cycled(guidance.prompts.null.embedding, len(latent)).clone().requires_grad_()
    seen = route().spread(latent.requires_grad_())
    noise, maps = guidance.estimate(seen, Text(null))
    structure = structure_loss(seen - SIGMA * noise, route(), 5, "2d").sum()
    (to_null,) = torch.autograd.grad(structure, null, retain_graph=True)
    (to_latent,) = torch.autograd.grad(semantic_loss(maps).sum(), latent)

    objective = Objective(guidance, route(routing="split"), seen.detach())
    point = objective.evaluate(torch.zeros_like(latent)[None], null)

    assert (point.null_gradient - to_null).norm() < 1e-3 * to_null.norm()
    assert (point.latent_gradient[0] - to_latent).norm() < 1e-3 * to_latent.norm()


def test_with_backtracking_the_loss_never_rises(guidance, latent):
    options = {"iterations": 8, "null_rate": 0, "latent_rate": 30, "semantic_weight": 0}
    structure = run(guidance, latent, backtrack=True, **options).losses[:, 0]
    assert (structure.diff(dim=0) <= 0).all()
    assert (structure[-1] < structure[0]).all()


def test_a_picture_descends_alike_alone_and_in_a_batch(guidance, latent):
    options = {"iterations": 2, "null_rate": 1e-3, "latent_rate": 1e-3}
    together, alone = run(guidance, latent, **options), run(guidance, latent[2:], **options)
    torch.testing.assert_close(together.seen[:, 2:], alone.seen, rtol=1e-4, atol=1e-4)


def test_divergence_is_stepped_back_from_and_reported(pocket):
    wild = {"latent_rate": 1000, "structure_weight": 1e9, "iterations": 2}
    with pytest.warns(UserWarning, match="diverged"):
        (anagram,) = generate(["a duck", "a key"], model=pocket, preset="published", **wild)
    assert anagram.record["diverged"]
    assert anagram.pixels.float().std() > 10


def test_an_overflowing_vae_is_an_error_and_not_a_black_picture():
    overflowing = replace(route(), codec=SimpleNamespace(decode=lambda latent: latent / 0 * 0))
    with pytest.raises(AnagramError, match="VAE overflowed"):
        overflowing.picture(torch.ones(2, 1, 3, 4, 4), None)


def test_one_polyak_step_lowers_the_loss_alike_at_any_scale(guidance, latent):
    options = {"step_rule": "polyak", "iterations": 1, "null_rate": 0.5, "latent_rate": 1}
    options |= {"percentile": 30, "semantic_weight": 0, "backtrack": True}
    plain, magnified = (run(guidance, latent, structure_weight=w, **options) for w in (1, 1e4))
    before, after = plain.losses[:, 0]
    assert (after / before).mean() < 0.8
    torch.testing.assert_close(magnified.seen, plain.seen, rtol=1e-3, atol=1e-3)
