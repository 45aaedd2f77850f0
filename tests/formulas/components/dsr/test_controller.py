"""The controller samples what it is trained on, and training helps."""

from collections import Counter

import numpy as np
import pytest
from plain_rules import broken
from plain_trees import tokens_of, trees_up_to
from random_specs import spec_text
from search_harness import Learner

RULES = ["length 2..5", "no nested trig", "at least 1 x", "prefer length 4", "prefer sin by 2"]


def scrambled_learner():
    learner = Learner(spec_text("+ mix sin", RULES, "pipeline { dsr }"), seed=0)
    learner.scramble()
    return learner


def test_single_steps_agree_with_the_forward_pass():
    learner = scrambled_learner()
    whole, stepped = learner.logits_both_ways(learner.sample(50))
    assert whole.std(axis=0).max() > 0.1
    np.testing.assert_allclose(stepped, whole, atol=1e-5)


def test_likelihoods_are_the_frequencies_of_sampling():
    trees = trees_up_to(["+", "mix", "sin", "x", "z"], 5)
    legal = [tokens_of(tree) for tree in trees if not broken(tree, RULES)]
    learner, draws = scrambled_learner(), 20_000
    chances, counts = learner.probabilities(legal), Counter(map(tuple, learner.sample(draws)))
    assert chances.sum() == pytest.approx(1, abs=1e-5)
    assert set(counts) <= set(legal)
    deviations = np.array([counts[tokens] for tokens in legal]) - draws * chances
    assert (np.abs(deviations) < 4 * np.sqrt(draws * chances) + 2).all()


@pytest.mark.parametrize("objective", ["risk", "pqt"])
def test_training_brings_the_samples_closer_to_the_best_expression(objective):
    settings = f"objective = {objective}, epsilon = 0.2, queue = 3, learning_rate = 0.02, entropy = 0.003"
    learner = Learner(spec_text("+ * sin exp", ["length 1..8"], f"pipeline {{ dsr({settings}) }}"), seed=0)
    wanted, history = ["+", "sin", "x", "*", "z", "x"], []
    for _ in range(60):
        batch = learner.sample(150)
        misses = [len(wanted) - sum(map(str.__eq__, tokens, wanted)) for tokens in batch]
        learner.learn(batch, np.square(misses) + 1e-9)
        history.append(np.mean(misses))
    assert history[-1] < history[0] / 2


def test_a_risk_seeking_step_ignores_all_but_the_best_of_the_batch():
    def after_one_step(losses):
        learner = Learner(spec_text("+ mix sin", RULES, "pipeline { dsr(epsilon = 0.5) }"), seed=0)
        learner.learn(batch, losses)
        return learner.probabilities(batch).tolist()

    batch = [["sin", "x"], ["+", "x", "x"], ["+", "x", "z"], ["+", "z", "x"], ["mix", "x", "x", "z"]]
    assert after_one_step([0.1, 1, 2, 3, 4]) == after_one_step([0.1, 1, 2, np.inf, 30])
    assert after_one_step([0.1, 1, 2, 3, 4])[0] > after_one_step([1, 1, 1, 1, 1])[0]
