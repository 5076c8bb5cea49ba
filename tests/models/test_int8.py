import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from roundtrip_audit.models.devices import CPU
from roundtrip_audit.models.int8 import Int8Linear, Rounded, has_onednn

pytestmark = pytest.mark.skipif(not has_onednn(CPU), reason="int8 needs an x86 CPU")


@given(st.integers(0, 1000), st.booleans())
def test_a_product_in_8_bits_is_close_and_ignores_its_batch(seed, relu):
    torch.manual_seed(seed)
    weight, bias = torch.randn(48, 128) * torch.rand(48, 1), torch.randn(48)
    x = torch.randn(9, 128) * torch.tensor([0, 1e-6, 1, 1, 1, 1, 30, 1e3, 1e6])[:, None]
    layer = Int8Linear(weight, bias)
    product = layer.after_relu if relu else layer
    expected = (x.relu() if relu else x) @ weight.T
    found = product(x.clone())
    assert ((found - bias - expected).norm(dim=1) <= 0.03 * expected.norm(dim=1) + 1e-5).all()
    assert torch.equal(product(x[3:5].clone()), found[3:5])


@given(st.integers(0, 1000), st.booleans(), st.booleans(), st.sampled_from(["float", "bfloat16"]))
def test_exact_channels_keep_loud_ones_from_drowning_the_rest(seed, relu, bias, dtype):
    torch.manual_seed(seed)
    source = torch.nn.Linear(128, 48, bias, dtype=getattr(torch, dtype))
    x = torch.randn(9, 128)
    x[:, :2] *= 1000
    layer = Int8Linear(source.weight, source.bias, exact_channels=4)
    found = layer.after_relu(x.clone()) if relu else layer(x)
    assert (found - source.float()(x.relu() if relu else x)).abs().max() < 0.15


def test_inputs_that_share_a_product_get_what_each_gets_alone():
    torch.manual_seed(0)
    layer = Int8Linear(torch.randn(48, 128), torch.randn(48), exact_channels=4)
    inputs = [torch.randn(rows, 128) * rows for rows in (1, 7, 30)]
    for x, found in zip(inputs, layer.of_each(inputs), strict=True):
        assert torch.equal(found, layer(x))


def test_levels_are_the_nearest_and_a_tie_goes_to_the_even_one():
    signed = torch.tensor([[-127, -1.5, -0.5, 0.49, 0.5, 1.5, 2.5, 2.51, 127], [0] * 9])
    assert Rounded(signed).levels.tolist() == [
        [1, 126, 128, 128, 128, 130, 130, 131, 255],
        [128] * 9,
    ]
    positive = torch.tensor([[-1e9, -1, 1, 3, 257, 510], [-1] * 6])
    assert Rounded(positive, relu=True).levels.tolist() == [[0, 0, 0, 2, 128, 255], [0] * 6]
