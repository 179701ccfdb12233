"""The classifier that ignores the edges."""

import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

from pffnet.sagpool import counts
from pffnet.sagpool.counts import CountClassifier


def fitted(rows, targets):
    classifier = CountClassifier(rows.shape[1], int(targets.max()) + 1)
    classifier.fit(rows, targets)
    return classifier


def test_it_agrees_with_logistic_regression_on_the_exact_kernel():
    torch.manual_seed(0)
    rows = torch.randn(200, 3) * torch.tensor([1, 10, 0.1]) + 5
    standard = ((rows - rows.mean(0)) / rows.std(0, correction=0)).double()
    targets = torch.bucketize(standard.norm(dim=1) + 0.3 * torch.randn(200), torch.tensor([1.2, 1.9]))  # three shells
    values, vectors = torch.linalg.eigh(torch.tensor(rbf_kernel(standard, gamma=1 / (2 * 3))))
    features = vectors * values.clamp(min=0).sqrt()
    expected = LogisticRegression(alpha=counts.PENALTY, max_iter=1000).fit(features, targets).predict_proba(features)
    assert (fitted(rows, targets)(rows).softmax(1) - torch.tensor(expected)).abs().mean() < 0.01


def test_a_trace_of_a_rare_label_does_not_change_a_graphs_class():
    torch.manual_seed(0)
    rows = torch.cat([torch.randn(200, 1), torch.zeros(200, 1)], dim=1)
    rows[0, 1] = 0.05
    logits = fitted(rows, (rows[:, 0] > 0).long())(torch.tensor([[-1, 0.05], [1, 0.05]]))
    assert logits.softmax(1).diagonal().min() > 0.9


def test_graphs_that_all_look_alike_get_the_classes_shares():
    torch.manual_seed(0)
    rows = torch.full((40, 2), 3.0)
    shares = fitted(rows, torch.tensor([0, 1, 1, 1] * 10))(rows[:1]).softmax(1)
    torch.testing.assert_close(shares, torch.tensor([[0.25, 0.75]]), atol=0.01, rtol=0)


def test_a_large_set_that_is_sorted_by_class_is_sampled_throughout(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(counts, "MAX_ROWS", 30)
    targets = torch.tensor([0] * 100 + [1] * 100)
    rows = targets[:, None] + 1.0
    assert torch.equal(fitted(rows, targets)(rows).argmax(1), targets)
