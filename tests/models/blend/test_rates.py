import numpy as np
from scipy.sparse import csr_array

from swayrec.models.blend.rates import learn_rates


def test_an_item_chosen_off_air_has_finite_factors():
    """Item 0 was chosen under one condition and on air under another. Its kind thrives in a third."""
    chosen = np.array([[50, 0, 0], [0, 0, 5000], [0, 2500, 0], [0, 2500, 0]]).T
    exposed = np.array([[0, 50, 0], [5000, 5000, 5000], [5000, 5000, 5000], [5000, 5000, 5000]]).T
    counts = np.array(
        [[each.sum(axis=0), each.sum(axis=0), 0 * each[0], *each] for each in (chosen, exposed)]
    )
    chosen_off_air = learn_rates(counts, np.array([3]), [csr_array(np.eye(2)[[0, 0, 1, 1]])], 2)
    assert np.isfinite(chosen_off_air["item_lifts"]).all()
    assert chosen_off_air["boost"].min() > 0
