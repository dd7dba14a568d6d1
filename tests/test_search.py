import itertools

import torch

from anagram_core import View
from anagram_core.api.generating import fulfil
from anagram_core.api.request import Request, views_for
from anagram_core.s2co.conditioning import Conditioning
from anagram_core.s2co.denoiser import GuidedModel
from anagram_core.s2co.fusion import from_views, to_views
from anagram_core.s2co.search import best_start, closest_drafts


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1))


def likeness(one, other):
    one, other = ((x - x.mean((-2, -1), keepdim=True)).flatten() for x in (one, other))
    return torch.cosine_similarity(one, other, dim=0)


def test_two_views_get_the_most_alike_of_all_pairings():
    drafts = normal(2, 6, 3, 2, 4, 4)
    for picture, chosen in enumerate(closest_drafts(drafts).T.tolist()):
        first, second = drafts[:, :, picture]
        pairings = itertools.product(range(6), repeat=2)
        assert chosen == list(max(pairings, key=lambda p: likeness(first[p[0]], second[p[1]])))


def test_four_views_find_the_shape_that_they_share_whatever_its_tint_and_contrast():
    drafts = normal(4, 5, 1, 2, 4, 4)
    for view, draft in enumerate([3, 0, 4, 1]):
        drafts[view, draft] = (view + 1) * normal(2, 4, 4).flip(0) + 10 * view
    assert closest_drafts(drafts).flatten().tolist() == [3, 0, 4, 1]


def test_each_view_sees_its_own_start_and_the_drafts_agree_better(pocket):
    cond = Conditioning.join([pocket.encode("a bell"), pocket.encode("a boat")])
    views, sigma = [View(), View.parse("flip_vertical")], 14.6146
    model = GuidedModel(pocket.denoiser, cond, cond)
    starts = to_views(views, sigma * normal(8, 1, pocket.denoiser.latent_channels, 16, 16))

    def drafts(x):
        return from_views(views, model(x, sigma, cfg=1)[0])

    chosen = best_start(model, views, starts, sigma)
    assert all(any(own.equal(one) for one in its) for own, its in zip(chosen, starts, strict=True))
    shared = [likeness(*drafts(starts[:, n])) for n in range(8)]
    assert likeness(*drafts(chosen)) >= max(shared) - 1e-4


def test_progress_moves_while_drafting(pocket):
    request, told = Request(("a bell", "a boat"), views_for(2)), []
    list(fulfil(request, pocket, pocket.card.settings("match"), None, lambda *t: told.append(t)))
    done, totals, previews = zip(*told, strict=True)
    assert done == tuple(range(1, totals[0] + 1))
    assert [preview is None for preview in previews] == [True] * 5 + [False] * 3
