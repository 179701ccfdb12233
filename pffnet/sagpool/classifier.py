"""A trained model, ready for new graphs."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pffnet.config.graphs import GraphModel
from pffnet.console import say
from pffnet.errors import PffnetError, first_line, some
from pffnet.runs import Run
from pffnet.sagpool.features import Features
from pffnet.sagpool.graphs import Graph, each_graph, in_groups
from pffnet.sagpool.model import Model


@dataclass(frozen=True)
class Pool:
    """What one pool did to one graph. Nodes have the numbers of the graph as it was given, from 0."""

    nodes: NDArray[np.int64]
    """The nodes that reached this pool."""
    scores: NDArray[np.float64]
    """Their scores, between -1 and 1."""
    kept: NDArray[np.int64]


@dataclass(frozen=True)
class Prediction:
    label: str
    probabilities: dict[str, float]


def describe(features: Features, classes: Sequence[str], settings: GraphModel) -> dict[str, Any]:
    """All that `GraphClassifier.load` needs beside the weights."""
    return {"classes": list(classes), "features": asdict(features), "model": settings.model_dump()}


class GraphClassifier:
    """Takes graphs in any form that `Graph.of` does."""

    def __init__(self, model: Model, classes: Sequence[str]) -> None:
        # Pools rank in float32. Computing in float64 keeps rounding, which varies with the batch
        # and the machine, from deciding between nodes that are alike.
        self.model = copy.deepcopy(model).double().eval().requires_grad_(False)
        self.classes = list(classes)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        run = Run.open(path, task="graphs")
        stored, weights = run.description(), run.weights()
        try:
            with torch.random.fork_rng([]):  # the starting weights are thrown away, so they draw no caller's numbers
                model = Model(Features(**stored["features"]), len(stored["classes"]), GraphModel(**stored["model"]))
            model.load_state_dict(weights)
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise PffnetError(
                f"{path}: its description does not fit its weights ({first_line(error)}). Copy the run again."
            ) from error
        return cls(model, stored["classes"])

    def predict(self, graphs: Iterable[Any]) -> list[Prediction]:
        """A prediction for each of the graphs."""
        conformed, predictions = self._conformed(graphs), []
        if unseen := self.model.encoder.features.unseen(conformed):
            say(f"The model was not trained on the node labels {some(unseen)}. Those nodes count as unlabelled.")
        for group in in_groups(conformed):
            for row in self.model(group).softmax(1).numpy():
                probabilities = dict(zip(self.classes, row.tolist(), strict=True))
                predictions.append(Prediction(self.classes[row.argmax()], probabilities))
        return predictions

    def pools(self, graphs: Iterable[Any]) -> list[list[Pool]]:
        """For each of the graphs, what each pool did."""
        return [pools for group in in_groups(self._conformed(graphs)) for pools in self._pools(group)]

    def _pools(self, group: Sequence[Graph]) -> list[list[Pool]]:
        nodes = torch.cat([torch.arange(graph.nodes) for graph in group])
        levels = []
        for pooled in self.model.network.pool(*self.model.encoder(group)):
            entered, nodes, sizes = nodes, nodes[pooled.kept], pooled.before.sizes
            parts = _split(entered, sizes), _split(pooled.scores, sizes), _split(nodes, pooled.sizes)
            levels.append(map(Pool, *parts, strict=True))
        return [list(pools) for pools in zip(*levels, strict=True)]

    def _conformed(self, given: Iterable[Any]) -> list[Graph]:
        return each_graph(given, lambda graph: self.model.encoder.features.conform(Graph.of(graph)))


def _split(values: Tensor, sizes: Tensor) -> list[NDArray[Any]]:
    return np.split(values.numpy(), sizes.cumsum(0)[:-1].numpy())
