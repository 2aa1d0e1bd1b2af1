"""Check the coppice on the PATH against PyTorch, NumPy and NetworkX.

Needs: pytorch numpy safetensors networkx scipy
"""

import json
import os
import subprocess
import tempfile
from typing import Any

import networkx as nx
import numpy as np
import scipy.io
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn.utils import prune


def coppice(line: str) -> Any:
    """Run a command and return its JSON."""
    done = subprocess.run(["coppice", *line.split(), "--json"], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"coppice {line}: {done.stderr}")
    return json.loads(done.stdout)


def agree(what: str, model: str, rows: torch.Tensor, want: torch.Tensor) -> None:
    """Compare a model's outputs with PyTorch's."""
    np.save("rows.npy", rows.numpy())
    got = np.array([p["outputs"] for p in coppice(f"predict {model} rows.npy")["predictions"]])
    np.testing.assert_allclose(got, want.detach().numpy(), rtol=0, atol=1e-5, err_msg=what)
    print(f"{what}: outputs differ by at most {np.abs(got - want.detach().numpy()).max():.1e}")


def check_import() -> None:
    """A pruned module gives the same logits and probabilities, in each precision."""
    for dtype in (torch.float32, torch.float64, torch.float16, torch.bfloat16):
        layers = [nn.Linear(50, 30), nn.Linear(30, 30, bias=False), nn.Linear(30, 4)]
        module = nn.Sequential(layers[0], nn.Tanh(), layers[1], nn.Tanh(), layers[2]).to(dtype).float()
        prune.l1_unstructured(layers[0], "weight", amount=0.9)
        prune.random_unstructured(layers[0], "bias", amount=0.5)
        prune.l1_unstructured(layers[1], "weight", amount=0.5)
        prune.remove(layers[1], "weight")
        save_file({k: v.to(dtype) for k, v in module.state_dict().items()}, "torch.safetensors")
        rows = torch.randn(40, 50)
        command = "import torch.safetensors in.safetensors --activation tanh --overwrite"
        np.testing.assert_equal(coppice(command)["edges"], 150 + 450 + 120)
        agree(f"import of {dtype}", "in.safetensors", rows, module(rows).softmax(1))
        coppice(command + " --regression")
        agree(f"import of {dtype}, logits", "in.safetensors", rows, module(rows))


def check_export() -> None:
    """A pruned model of a NumPy archive loads in PyTorch, with or without masks."""
    rows = 3 * torch.randn(400, 12) + 1
    np.savez_compressed("data.npz", X=np.asfortranarray(rows.numpy()), y=np.where(rows[:, 0] > rows[:, 1], "up", "down"))
    trained = coppice("train --data data.npz --prune gradual --density 0.2 --epochs 40 --out run")
    np.testing.assert_array_less(0.9, trained["test_accuracy"])
    for masks in ("", "--masks"):
        module = eval(coppice(f"export run out.safetensors --overwrite {masks}")["module"])
        for layer in module:
            if masks and isinstance(layer, nn.Linear):
                prune.identity(layer, "weight")
        module.load_state_dict(load_file("out.safetensors"))
        agree(f"export {masks}", "run", rows, module(rows).softmax(1))


def check_export_far_from_zero() -> None:
    """Features such as a latitude or a Unix time keep their digits, in PyTorch and back."""
    for mean, deviation, dtype in ((37.77, 0.02, torch.float32), (1.7e9, 500.0, torch.float64)):
        noise = torch.randn(400, 3, dtype=torch.float64)
        rows = (mean + deviation * noise).to(dtype)
        rows[:, 2] = 5
        np.savez("far.npz", x=rows.numpy(), y=(noise[:, 0] > noise[:, 1]).numpy())
        np.testing.assert_array_less(0.9, coppice("train --data far.npz --epochs 40 --out far --overwrite")["test_accuracy"])
        module = eval(coppice("export far far.safetensors --overwrite")["module"])
        module.load_state_dict(load_file("far.safetensors"))
        rows[:, 2] = 1000
        agree(f"export of {mean} ± {deviation}", "far", rows, module(rows).softmax(1))
        coppice("import far.safetensors back.safetensors --overwrite")
        rows = rows.float().to(dtype)
        agree(f"import of {mean} ± {deviation}", "back.safetensors", rows, module(rows).softmax(1))


def check_graphs() -> None:
    """NetworkX and SciPy read what we write, and measure the same."""
    for kind in ("small-world", "scale-free", "gnm"):
        coppice(f"graph generate {kind} g.graphml --nodes 300 --mean-degree 3 --overwrite")
        coppice("graph convert g.graphml g.mtx --overwrite")
        ours, g = coppice("graph stats g.graphml"), nx.read_graphml("g.graphml")
        lengths = [d for _, row in nx.all_pairs_shortest_path_length(g) for d in row.values() if d > 0]
        want = {
            "edges": g.number_of_edges(),
            "clustering": nx.average_clustering(g.to_undirected()),
            "weak_components": nx.number_weakly_connected_components(g),
            "strong_components": nx.number_strongly_connected_components(g),
        }
        np.testing.assert_allclose([ours[k] for k in want], list(want.values()), rtol=1e-9)
        np.testing.assert_allclose([ours["paths"]["mean"], ours["paths"]["longest"]], [np.mean(lengths), max(lengths)])
        np.testing.assert_array_equal(scipy.io.mmread("g.mtx", spmatrix=False).toarray(), nx.to_numpy_array(g))
        print(f"{kind}: the metrics agree")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        torch.manual_seed(1)
        check_import()
        check_export()
        check_export_far_from_zero()
        check_graphs()
