import numpy as np
import pytest

from pffnet.inference.regions import drop_small


@pytest.mark.parametrize(("speck", "around"), [(0, 1), (1, 0), (2, 1)])
def test_a_speck_of_any_class_joins_what_surrounds_it(speck, around):
    assert (drop_small(np.pad(np.uint8([[speck]]), 2, constant_values=around), 2) == around).all()


@pytest.mark.parametrize(("core", "ring", "around"), [(0, 1, 0), (1, 2, 0), (2, 0, 1)])
def test_a_speck_inside_a_small_ring_goes_with_it(core, ring, around):
    mask = np.pad(np.pad(np.uint8([[core]]), 1, constant_values=ring), 2, constant_values=around)
    assert (drop_small(mask, 10) == around).all()


def test_no_data_is_left_as_it_is():
    assert drop_small(np.uint8([[1, 1, 1, 255, 1, 1, 0, 255, 2]]), 2).tolist() == [[1, 1, 1, 255, 1, 1, 1, 255, 0]]
