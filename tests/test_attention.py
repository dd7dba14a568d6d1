import pytest
import torch

from anagram_core import AnagramError
from anagram_core.models.cross_attention import CrossAttentionObserver, cross_attention_layers
from anagram_core.s2co.attention import attend, grid_of, with_keywords
from anagram_core.s2co.conditioning import Conditioning, cycled


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def test_the_attention_to_keywords_is_their_columns_of_the_softmax():
    query, (key, value) = normal(2, 10, 32), normal(2, 2, 7, 32)
    flags = torch.tensor([[0, 1, 1, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 1.0]])
    q, k, v = (x.unflatten(-1, (2, 16)).transpose(1, 2) for x in (query, key, value))
    probabilities = (q @ k.mT / 4).softmax(-1)
    output, share = attend(query, with_keywords(key, value, flags, heads=2))
    torch.testing.assert_close(output, (probabilities @ v).transpose(1, 2).flatten(2))
    torch.testing.assert_close(share, (probabilities.mean(1) * flags[:, None]).sum(-1))


@pytest.mark.parametrize(
    ("cells", "latent", "grid"),
    [(1024, (64, 64), (32, 32)), (289, (65, 65), (17, 17)), (384, (64, 96), (16, 24))],
)
def test_grids_round_up_and_need_not_be_square(cells, latent, grid):
    assert grid_of(cells, latent) == grid


def test_the_fast_path_equals_the_models_own_attention(pocket):
    def two_by_two(*prompts):
        texts = [pocket.encode(prompt) for prompt in prompts]
        return Conditioning.join(
            [Conditioning.join(texts[:2], axis=1), Conditioning.join(texts[2:], axis=1)]
        )

    text = two_by_two("a cat", "a dog", "a red key", "a " * 20 + "bell")
    null = Conditioning(normal(2, 4, 1, text.embedding.shape[-1]))
    latents, denoiser = normal(2, 4, pocket.denoiser.latent_channels, 9, 12), pocket.denoiser
    context = torch.cat([cycled(text.embedding, 4), cycled(null.embedding, text.tokens, 2)])
    rows = latents.flatten(0, 1).repeat(2, 1, 1, 1)

    with CrossAttentionObserver(denoiser.attention.layers).reading([text, null]) as observed:
        expected = denoiser.unet(rows, 500, context.flatten(0, 1)).sample
    with denoiser.attention.reading([text, null]) as fast:
        found = denoiser.unet(rows, 500, None).sample

    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert len(fast[0]) == denoiser.attention_layers
    torch.testing.assert_close(fast, observed, atol=1e-4, rtol=1e-4)


def test_no_patch_outlives_an_exception(pocket):
    with pytest.raises(KeyboardInterrupt), pocket.denoiser.attention.reading([]):
        raise KeyboardInterrupt
    assert not any("forward" in vars(layer) for layer in pocket.denoiser.attention.layers)


def test_a_model_without_cross_attention_is_refused():
    with pytest.raises(AnagramError, match="no cross-attention"):
        cross_attention_layers(torch.nn.Conv2d(4, 4, 3))
