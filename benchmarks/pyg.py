"""Import this before PyG. Version 2.8 scripts two classes as it loads, and torch 2.16 has no `jit.script`."""

from unittest import mock

import torch

with mock.patch.object(torch.jit, "script", lambda unchanged: unchanged, create=True):
    import torch_geometric

VERSION = torch_geometric.__version__
