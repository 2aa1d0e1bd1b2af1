"""Check layers, losses and pruning scores against PyTorch: go run ./scripts/scores | python check_methods.py

Needs: pytorch numpy
"""

import json
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

torch.set_default_dtype(torch.float64)
GO = json.load(sys.stdin)
X, LABELS, SOFT = torch.tensor(GO["x"]), torch.tensor(GO["labels"]), torch.tensor(GO["soft"])
Tensors = dict[str, Tensor]
Pair = tuple[int, int]


class Net:
    """One of the Go program's networks, with masks. It notes each product's result and its inputs,
    by sample, target, source and position."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.p = {k: torch.tensor(v).double() for k, v in GO[name]["start"].items()}
        self.weights = {k: v.view(len(self.p[k[:-6] + "bias"]), -1) for k, v in self.p.items() if k.endswith("weight")}
        self.masks = {k: w != 0 for k, w in self.weights.items()}
        self.p |= self.weights
        self.learned = {k: v.requires_grad_() for k, v in self.p.items() if not k.endswith(("mean", "variance"))}
        self.products: dict[str, list[tuple[Tensor, Tensor]]] = {}

    def linear(self, name: str, x: Tensor) -> Tensor:
        y = F.linear(x, self.p[name + ".weight"] * self.masks[name + ".weight"], self.p[name + ".bias"])
        self.products.setdefault(name + ".weight", []).append((x[:, None, :, None], y))
        return y

    def conv(self, name: str, x: Tensor, size: Pair, stride: Pair = (1, 1), dilation: Pair = (1, 1), groups: int = 1) -> Tensor:
        weight = self.p[name + ".weight"] * self.masks[name + ".weight"]
        y = F.conv2d(x, weight.view(len(weight), -1, *size), self.p[name + ".bias"], stride, 0, dilation, groups)
        patches = F.unfold(x, size, dilation, 0, stride).unflatten(1, (groups, -1))
        self.products[name + ".weight"] = [(patches.repeat_interleave(len(weight) // groups, 1), y)]
        return y

    def convolutional(self, normalize: Callable[[Tensor], Tensor]) -> Tensor:
        h = self.conv("a", F.pad(X.view(-1, 2, 2, 3), (4, 6, 3, 2)), (2, 3)).relu()
        h = h + normalize(self.conv("b", F.pad(h, (1, 1, 1, 1)), (3, 2), dilation=(1, 2), groups=2)).relu()
        h = F.gelu(self.conv("c", F.pad(F.max_pool2d(h, 3, 2, 1), (1, 1)), (2, 3), stride=(1, 2)))
        return self.linear("out", F.avg_pool2d(h, 2, 1, 1, count_include_pad=False).flatten(1))

    def forward(self, training: bool = True, track: bool = False, momentum: float = 0.1) -> Tensor:
        self.products, p = {}, self.p
        if self.name == "mlp":
            return self.linear("out", self.linear("b", self.linear("a", X).relu()).relu())
        if self.name == "recurrent":
            h = torch.zeros_like(X)
            for _ in range(4):
                h = (self.linear("a", h) + X).tanh()
            return self.linear("out", h)
        mean, variance = (p[k] if track else p[k].clone() for k in ("bn.mean", "bn.variance"))

        def normalize(x: Tensor) -> Tensor:
            return F.batch_norm(x, mean, variance, p["bn.gain"], p["bn.bias"], training, momentum)

        if self.name == "convolutional":
            return self.convolutional(normalize)
        h = F.leaky_relu(normalize(self.linear("a", X)))
        h = h + F.gelu(self.linear("b", F.layer_norm(h, [10], p["ln.gain"], p["ln.bias"])))
        return self.linear("out", torch.cat([self.linear("c", h).tanh(), self.linear("d", h).sigmoid()], 1))

    def loss(self, track: bool = False) -> Tensor:
        return F.cross_entropy(self.forward(track=track), LABELS)

    def train(self) -> Tensors:
        """Take three steps, and return the movement scores."""
        moved = {k: torch.zeros_like(w) for k, w in self.weights.items()}
        for _ in range(3):
            for k, g in gradients(self.loss(track=True), self.learned).items():
                if k in moved:
                    moved[k] -= self.p[k].detach() * g.detach()
                self.p[k].data -= 0.1 * g.detach()
        return moved

    def keep(self, scores: Tensors, n: int) -> None:
        present = torch.cat([scores[k][m] for k, m in self.masks.items()])
        self.masks = {k: m & (scores[k] >= present.topk(n).values[-1]) for k, m in self.masks.items()}

    def edges(self) -> int:
        return sum(int(m.sum()) for m in self.masks.values())

    def values(self) -> Tensors:
        return {k: v * self.masks.get(k, 1) for k, v in self.p.items()}


def gradients(of: Tensor, wrt: Tensors) -> Tensors:
    return dict(zip(wrt, torch.autograd.grad(of, list(wrt.values()), create_graph=True), strict=True))


def agree(what: str, got: dict[str, list[float]], want: Tensors, tolerance: float = 1e-5) -> None:
    """Compare relative to the largest value."""
    np.testing.assert_equal(sorted(got), sorted(want))
    largest = max(w.abs().max().item() for w in want.values())
    miss = max((torch.tensor(got[k]).flatten() - w.flatten()).abs().max().item() for k, w in want.items()) / largest
    print(f"{what}: differs by at most {miss:.1e} of the largest value")
    np.testing.assert_array_less(miss, tolerance, err_msg=what)


def lamp(net: Net) -> Tensors:
    squares = {k: w.flatten() ** 2 for k, w in net.weights.items()}
    return {k: s / ((s >= s[:, None]) * s).sum(1) for k, s in squares.items()}


def grasp(net: Net) -> Tensors:
    g = gradients(F.cross_entropy(net.forward() / 200, LABELS), net.weights)
    hg = gradients(torch.stack([(v * v.detach()).sum() for v in g.values()]).sum(), net.weights)
    return {k: w * hg[k] for k, w in net.weights.items()}


def obd(net: Net) -> Tensors:
    loss, scores = net.loss(), {}
    for k, uses in net.products.items():
        deltas = torch.autograd.grad(len(X) * loss, [y for _, y in uses], retain_graph=True)
        own = torch.stack([(d.reshape(*d.shape[:2], 1, -1) * x).sum(3) for d, (x, _) in zip(deltas, uses, strict=True)]).sum(0)
        scores[k] = own.square().mean(0) * net.weights[k] ** 2 / 2
    return scores


def wanda(net: Net) -> Tensors:
    net.forward()
    return {k: w.abs() * torch.cat([x for x, _ in net.products[k]]).norm(dim=(0, 3)) for k, w in net.weights.items()}


def movement(net: Net) -> Tensors:
    net.keep(net.train(), net.edges() // 4)
    return net.values()


def two_of_four(net: Net) -> Tensors:
    net.train()
    for k, w in net.weights.items():
        for group in fours(net, k):
            net.masks[k][:, group] &= w[:, group].abs().argsort(1, descending=True).argsort(1) < 2
    return net.values()


def fours(net: Net, key: str) -> list[Tensor]:
    """Return the sources of a layer in groups of four input channels, at one place of a filter."""
    taps = 6 if net.name == "convolutional" and key != "out.weight" else 1
    by_channel = torch.arange(net.weights[key].shape[1]).view(-1, taps)
    return [column for channels in by_channel.split(4) for column in channels.T]


def solve(w: Tensor, mask: Tensor, x: Tensor, runs: list[Tensor], choose: Callable[[Tensor], Tensor]) -> None:
    """Prune one layer as in algorithm 1 of Frantar and Alistarh. x has each target's inputs, and runs the sources."""
    order = torch.cat(runs)
    h = (x @ x.mT)[:, order][:, :, order]
    h = h + 0.01 * h.diagonal(dim1=1, dim2=2).mean(1).view(-1, 1, 1) * torch.eye(len(order))
    u = torch.linalg.cholesky(torch.linalg.inv(h), upper=True)
    d, first = u.diagonal(dim1=1, dim2=2), 0
    for run in runs:
        mask[:, run] &= choose(torch.where(mask[:, run], (w[:, run] / d[:, first : first + len(run)]) ** 2, -1))
        for j in range(first, first + len(run)):
            w[:, order[j:]] -= (w[:, order[j]] * ~mask[:, order[j]] / d[:, j])[:, None] * u[:, j, j:]
        first += len(run)


def sparsegpt(net: Net, method: str) -> Tensors:
    """Prune layer by layer in evaluation mode, and then take new statistics. The Go program tells each layer's share."""
    net.train()
    for k, w in net.weights.items():
        net.forward(training=False)
        x = torch.cat([x for x, _ in net.products[k]]).permute(1, 2, 0, 3).flatten(2).expand(len(w), -1, -1).detach()
        means = x.mean(2) * (method == "sparsegpt with biases")
        before, kept = w.data.clone(), int(torch.tensor(GO[net.name][method][k]).count_nonzero())
        if method == "sparsegpt 2:4":
            solve(w.data, net.masks[k], x, fours(net, k), lambda s: s.argsort(1, descending=True).argsort(1) < 2)
        else:
            solve(w.data, net.masks[k], x - means[..., None], [torch.arange(w.shape[1])], partial(highest, kept))
        net.p[k[:-6] + "bias"].data += ((before - w.data) * means).sum(1)
    net.forward(track=True, momentum=1)
    return net.values()


def highest(n: int, scores: Tensor) -> Tensor:
    return scores >= scores.flatten().topk(n).values[-1]


def distilled(net: Net) -> Tensors:
    teacher = Net(net.name)
    teacher.train()
    wanted = (teacher.forward(training=False).detach() / 3).softmax(1)
    for _ in range(3):
        y = net.forward(track=True)
        loss = 0.3 * F.cross_entropy(y, LABELS) + 0.7 * 3**2 * F.kl_div((y / 3).log_softmax(1), wanted, reduction="batchmean")
        for k, g in gradients(loss, net.learned).items():
            net.p[k].data -= 0.1 * g.detach()
    return net.values()


def iterative_snip(net: Net) -> Tensors:
    start = net.edges()
    for i in range(1, 6):
        scores = {k: (net.weights[k] * g).abs() for k, g in gradients(net.loss(), net.weights).items()}
        net.keep(scores, round(start * (start // 4 / start) ** (i / 5)))
    net.train()
    return net.values()


METHODS: dict[str, Callable[[Net], Tensors]] = {"distilled": distilled}
METHODS |= {name: partial(sparsegpt, method=name) for name in ("sparsegpt", "sparsegpt with biases", "sparsegpt 2:4")}
METHODS |= {"lamp": lamp, "grasp": grasp, "obd": obd, "wanda": wanda}
METHODS |= {"movement": movement, "2:4": two_of_four, "iterative-snip": iterative_snip}
LOSSES: dict[str, Callable[[Tensor], Tensor]] = {
    "soft targets": lambda y: F.cross_entropy(y, SOFT),
    "binary": lambda y: F.binary_cross_entropy_with_logits(y, SOFT),
    "huber": lambda y: F.huber_loss(y, SOFT, delta=0.4),
    "weighted": lambda y: F.cross_entropy(y, LABELS, weight=torch.tensor([1, 5, 0.3]), label_smoothing=0.1),
}


def main() -> None:
    for name in ("mlp", "branches", "convolutional", "recurrent"):
        net = Net(name)
        net.train()
        agree(f"{name}, trained", GO[name]["trained"], net.values())
        agree(f"{name}, predicted", {"y": GO[name]["predicted"]}, {"y": net.forward(training=False).softmax(1)})
        for method, of in METHODS.items():
            agree(
                f"{name}, {method}",
                GO[name][method],
                of(Net(name)),
                1e-3 if method == "grasp" else 1e-4 if "gpt" in method else 1e-5,
            )
    for name, loss_of in LOSSES.items():
        net = Net("mlp")
        loss = loss_of(net.forward())
        agree(f"{name} loss", {"loss": GO[name]["losses"]}, {"loss": loss.repeat(2)})
        agree(f"{name} gradient", GO[name]["gradient"], gradients(loss, net.learned))


if __name__ == "__main__":
    main()
