import numpy as np
import pytest

from followsuit.plants.fuzzy import FuzzyModel


@pytest.mark.parametrize("seed", range(8))
def test_inference_over_all_rules_equals_the_closed_form(seed):
    rng = np.random.default_rng(seed)
    m, n, outputs = rng.integers(1, 8), rng.integers(1, 4), [(), (2,)][seed % 2]
    model = FuzzyModel(
        rng.normal(size=(m, n)),
        rng.normal(size=m),
        rng.uniform(0.2, 2, m),
        rng.normal(size=(m, *outputs)),
        rng.normal(size=outputs),
    )
    x = rng.normal(size=(n, 20)) * 3
    assert len(list(model.rules())) == 2**m
    np.testing.assert_allclose(model.infer(x), model(x), atol=1e-11)


def test_translations_make_the_papers_generalised_inputs():
    model = FuzzyModel.translated([[-1, 1], [0.5]])
    np.testing.assert_allclose(model.generalised([2, 3]).ravel(), [3, 1, 2.5])


def test_rules_read_as_text():
    model = FuzzyModel(np.eye(2), [0, 0.5], [1, 1], [2, 3], 1)
    assert [str(rule) for rule in model.rules(["a", "b"])][1] == "IF (a) is P AND (b - 0.5) is N THEN y = 0"


def test_only_oblique_inputs_fit_a_product():
    x = np.random.default_rng(0).uniform(-1, 1, (2, 2000))
    y, centres = x[0] * x[1], np.linspace(-1, 1, 7)

    def error(model):
        return np.std(model.fit(x, y)(x) - y) / np.std(y)

    assert error(FuzzyModel.translated([centres, centres])) > 0.99
    assert error(FuzzyModel.covering([-1, -1], [1, 1], 4, centres)) < 0.01


def test_bad_shapes_are_refused():
    with pytest.raises(ValueError, match="per generalised input"):
        FuzzyModel(np.eye(2), [0], [1, 1], [1, 1])
    with pytest.raises(ValueError, match="last axis"):
        FuzzyModel.translated([[0]]).fit(np.zeros((1, 5)), np.zeros(4))
