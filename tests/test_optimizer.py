from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from anagram_core import AnagramError, View, generate
from anagram_core.s2co.conditioning import Conditioning, cycled
from anagram_core.s2co.denoiser import Batch, GuidedModel
from anagram_core.s2co.fusion import Fusion, to_views
from anagram_core.s2co.losses import semantic_loss, structure_loss
from anagram_core.s2co.optimize import Objective, optimize
from anagram_core.settings import Optimizer

SIGMA = 4.0817
VIEWS = View(), View.parse("rotate_90")


@pytest.fixture
def model(pocket):
    pocket.denoiser.prepare(Batch((), 0, optimizes=True, gradient_checkpointing=False))
    cond = Conditioning.join([pocket.encode("a duck"), pocket.encode("a red rabbit", "rabbit")])
    return GuidedModel(pocket.denoiser, cond, Conditioning(0 * cond.embedding[:, :, :1]))


@pytest.fixture
def latent(pocket):
    shape = 3, pocket.denoiser.latent_channels, 8, 8
    return SIGMA * torch.randn(shape, generator=torch.Generator().manual_seed(0))


def objective(model, latent, **options):
    return Objective(model, VIEWS, Optimizer(**options), to_views(VIEWS, latent), SIGMA, cfg=2.0)


def run(model, latent, **options):
    with torch.no_grad():
        return optimize(objective(model, latent, **options), lambda: None)


def test_one_null_vector_descends_as_a_full_null_of_zeros_would(model, latent):
    full = replace(model, uncond=Conditioning(torch.zeros_like(model.cond.embedding)))
    options = {"iterations": 3, "null_rate": 1e-3, "latent_rate": 0}
    losses = run(model, latent, **options).losses
    assert not torch.equal(losses[0], losses[-1])
    torch.testing.assert_close(losses, run(full, latent, **options).losses, rtol=1e-3, atol=1e-4)


def test_split_routing_sends_each_loss_to_its_own_variable(model, latent):
    null = cycled(model.uncond.embedding, len(latent)).clone().requires_grad_()
    x = to_views(VIEWS, latent.requires_grad_())
    denoised, maps = replace(model, uncond=Conditioning(null))(x, SIGMA, cfg=2.0)
    structure = structure_loss(denoised, VIEWS, 5, "2d").sum()
    (to_null,) = torch.autograd.grad(structure, null, retain_graph=True)
    (to_latent,) = torch.autograd.grad(semantic_loss(maps).sum(), latent)

    point = objective(model, latent.detach(), routing="split")(torch.zeros_like(latent)[None], null)

    assert (point.null_gradient - to_null).norm() < 1e-3 * to_null.norm()
    assert (point.shift_gradient[0] - to_latent).norm() < 1e-3 * to_latent.norm()


def test_with_backtracking_the_loss_never_rises(model, latent):
    options = {"iterations": 8, "null_rate": 0, "latent_rate": 30, "semantic_weight": 0}
    structure = run(model, latent, backtrack=True, **options).losses[:, 0]
    assert (structure.diff(dim=0) <= 0).all()
    assert (structure[-1] < structure[0]).all()


def test_a_picture_descends_alike_alone_and_in_a_batch(model, latent):
    options = {"iterations": 2, "null_rate": 1e-3, "latent_rate": 1e-3}
    together, alone = run(model, latent, **options), run(model, latent[2:], **options)
    torch.testing.assert_close(together.x[:, 2:], alone.x, rtol=1e-4, atol=1e-4)


def test_divergence_is_stepped_back_from_and_reported(pocket):
    wild = {"latent_rate": 1000, "structure_weight": 1e9, "iterations": 2}
    with pytest.warns(UserWarning, match="diverged"):
        (anagram,) = generate(["a duck", "a key"], model=pocket, preset="published", **wild)
    assert anagram.record["diverged"]
    assert anagram.pixels.float().std() > 10


def test_an_overflowing_vae_is_an_error_and_not_a_black_picture():
    overflowing = SimpleNamespace(decode=lambda latent: latent / 0 * 0)
    with pytest.raises(AnagramError, match="VAE overflowed"):
        Fusion(VIEWS, (1, 1)).decode(torch.ones(2, 1, 3, 4, 4), None, overflowing)


def test_one_polyak_step_lowers_the_loss_alike_at_any_scale(model, latent):
    options = {"step_rule": "polyak", "iterations": 1, "null_rate": 0.5, "latent_rate": 1}
    options |= {"percentile": 30, "semantic_weight": 0, "backtrack": True}
    plain, magnified = (run(model, latent, structure_weight=w, **options) for w in (1, 1e4))
    before, after = plain.losses[:, 0]
    assert (after / before).mean() < 0.8
    torch.testing.assert_close(magnified.x, plain.x, rtol=1e-3, atol=1e-3)
