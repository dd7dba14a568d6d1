"""Attention by strips gives the numbers of torch's own."""

import pytest
import torch
import torch.nn.functional as F
from diffusers.models.attention_processor import Attention
from hypothesis import given
from hypothesis import strategies as st

from anagram_core.runtime import long_attention, products
from anagram_core.runtime.cpu_layers import cpu_layers
from anagram_core.runtime.patching import swapped

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


def is_ours(output):
    return output.grad_fn.name() == "_AttentionBackward"


def attend(*args, **options):
    return long_attention.with_long_attention(F.scaled_dot_product_attention, *args, **options)


few = st.integers(1, 3)


@given(few, few, st.integers(1, 40), st.integers(1, 9), st.integers(1, 50), st.sampled_from([1, 9]))
def test_it_is_torchs_attention_however_it_is_split(rows, heads, cells, width, strip, spread):
    torch.manual_seed(cells)
    *inputs, upstream = torch.randn(4, rows, cells, heads, width).transpose(2, 3)
    inputs = [(spread * inputs[0]).requires_grad_(), *(x.requires_grad_() for x in inputs[1:])]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "BY_ONEDNN", True)
        patch.setattr(long_attention, "_FEWEST_KEYS", 1)
        patch.setattr(long_attention, "_SCORES_AT_ONCE", 0)
        patch.setattr(long_attention, "_FEWEST_QUERIES", strip)
        outputs = attend(*inputs), F.scaled_dot_product_attention(*inputs)
        assert is_ours(outputs[0])
        found, expected = ((y, *torch.autograd.grad(y, inputs, upstream)) for y in outputs)
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "options",
    [{"attn_mask": torch.zeros(1, 1024)}, {"is_causal": True}, {"scale": 2}, {"dropout_p": 0.1}],
    ids=lambda options: next(iter(options)),
)
def test_any_other_attention_is_left_to_torch(options):
    x = torch.ones(1, 1, 1024, 8, requires_grad=True)
    assert is_ours(attend(x, x, x, attn_mask=None, dropout_p=0.0, is_causal=False))
    assert not is_ours(attend(x, x, x, **options))
    short = x[:, :, :77]
    for inputs in (short, short, short), (x, short, short), [x.double()] * 3:
        assert not is_ours(attend(*inputs))


def test_a_layer_gets_it_only_where_onednn_is_the_faster(monkeypatch):
    torch.manual_seed(0)
    layer, x = Attention(16, heads=2, dim_head=8), torch.randn(2, 1030, 16)
    monkeypatch.setattr(products, "BY_ONEDNN", False)
    assert not cpu_layers(layer)
    monkeypatch.setattr(products, "BY_ONEDNN", True)
    with torch.inference_mode():
        with swapped(cpu_layers(layer)):
            found = layer(x)
        assert 0 < (found - layer(x)).abs().max() < 1e-5
