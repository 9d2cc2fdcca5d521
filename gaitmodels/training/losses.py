"""What training minimises, always in f32. Embeddings are (N, D), and labels (N,) on the CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.walkers import Walkers
from gaitmodels.training.batches import Batch
from gaitmodels.training.recipe import Loss


def supcon(embeddings: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Supervised contrastive loss (Khosla et al., 2020). Each label must come at least twice."""
    unit, labels = F.normalize(embeddings), labels.to(embeddings.device, non_blocking=True)
    itself = torch.eye(len(unit), dtype=torch.bool, device=unit.device)
    logits, positive = unit @ unit.T / temperature, (labels[:, None] == labels) & ~itself
    return (logits.masked_fill(itself, -torch.inf).logsumexp(1) - (logits * positive).sum(1) / positive.sum(1)).mean()


def triplet(embeddings: Tensor, labels: Tensor, margin: float) -> Tensor:
    """The hinge over every triplet, by Euclidean distance at unit length: the mean of the terms that are not 0."""
    same = labels[:, None] == labels
    anchors, positives = same.clone().fill_diagonal_(False).nonzero().T.to(embeddings.device, non_blocking=True)
    unit = F.normalize(embeddings)
    distances = torch.cdist(unit, unit)
    to_negatives = distances.masked_fill(same.to(unit.device, non_blocking=True), torch.inf).index_select(0, anchors)
    terms = F.relu(distances[anchors, positives, None] + margin - to_negatives)
    return terms.sum() / terms.count_nonzero().clamp(min=1)


class Objective(nn.Module):
    """The loss, with the heads that only training uses.

    Real and simulated people are contrasted apart, since telling one kind from the other teaches nothing. A linear
    layer must also read each simulated person's true proportions and style from their embedding, which says far more
    per clip than "same" or "other".
    """

    def __init__(self, settings: Loss, embedding: int) -> None:
        super().__init__()
        self.settings = settings
        self.project = nn.Sequential()
        if settings.projection:
            self.project.extend([nn.GELU()] * settings.projection_gelu + [nn.Linear(embedding, settings.projection)])
        self.reader = nn.Parameter(torch.zeros(1 + embedding, Walkers.sample(2, Dice(0)).traits().shape[1]))

    def forward(self, embeddings: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The contrastive loss, and the whole."""
        real, simulated = embeddings.tensor_split([len(batch.labels)])
        contrast = misreading = embeddings.new_zeros(())
        if len(real):
            contrast = self._contrast(real, batch.labels) * len(real) / len(embeddings)
        if batch.traits is not None:
            labels = torch.arange(len(simulated)) // (len(simulated) // len(batch.traits))
            contrast = contrast + self._contrast(simulated, labels) * len(simulated) / len(embeddings)
            read = (simulated @ self.reader[1:] + self.reader[0]).unflatten(0, (len(batch.traits), -1))
            misreading = (read - batch.traits[:, None]).square().mean()
        return contrast, contrast + self.settings.traits * misreading

    def _contrast(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        if self.settings.kind == "triplet":
            return triplet(self.project(embeddings), labels, self.settings.margin)
        return supcon(self.project(embeddings), labels, self.settings.temperature)
