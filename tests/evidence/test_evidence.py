import numpy as np
import pytest

from target_permutation_importances._evidence.evidence import Evidence, combine


def look(columns, p_values, score, fwer_share, fdr_share):
    p_values, scores = np.array(p_values), np.full(len(columns), score)
    return Evidence(
        columns=np.array(columns),
        score=scores,
        threshold=scores + 1,
        p_family=p_values,
        p_single=p_values / 10,
        fwer_share=fwer_share,
        fdr_share=fdr_share,
    )


def test_each_look_is_charged_for_its_share():
    looks = [
        look([0, 1, 2, 3], [0.01, 0.2, 0.4, 0.9], 1.0, 0.5, 0.2),
        look([1, 2], [0.03, 0.3], 2.0, 0.3, 0.8),
        look([2], [0.02], 3.0, 0.2, 0),
    ]
    combined = combine(looks, 4)
    np.testing.assert_allclose(combined.p_fwer, [0.02, 0.1, 0.1, 1])
    np.testing.assert_allclose(combined.p_single, [0.005, 0.00375, 0.0375, 0.45])
    assert list(combined.score) == list(combined.threshold - 1) == [1, 2, 3, 1]


@pytest.mark.parametrize(("fwer_share", "fdr_share", "level"), [(0.51, 0.5, "alpha"), (0.5, 0.51, "fdr")])
def test_parts_that_add_up_to_more_than_one_are_refused(fwer_share, fdr_share, level):
    with pytest.raises(ValueError, match=f"parts of {level} add up to 1.02"):
        combine([look([0], [0.01], 1.0, fwer_share, fdr_share)] * 2, 1)
