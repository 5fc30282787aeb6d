"""The operands of a row of the catalog, as `kmat-bench --list` describes them."""

import torch


def make_indexes(count: int, values: str, limit: int, limit2: int) -> torch.Tensor:
    if values == "offsets":
        return torch.randint(-limit, limit + 1, (count,))
    if values == "ranges":
        first = torch.randint(limit + 1, (count // 2,))
        return torch.stack((first, (first + torch.randint_like(first, 8)).clamp_max(limit)))
    if values == "positions":
        return torch.stack([torch.randint(side, (count // 2,)) for side in (limit, limit2)])
    if limit == count:
        return torch.randperm(count)
    return torch.randint(max(limit, 1), (count,))


def make_values(shape: tuple[int, ...], values: str) -> torch.Tensor:
    if values in ("zeros", "factors"):
        return torch.full(shape, float(values == "factors"))
    if values in ("normal", "same"):
        return torch.randn(shape)
    low, high = {"positive": (0.5, 1.5), "unit": (0, 1), "signed": (-1, 1)}[values]
    return torch.empty(shape).uniform_(low, high)


def make_operands(descriptions: list[str], labels: int) -> list[torch.Tensor]:
    """An array of pairs has two rows. Labels come last, as positions and then weights."""
    operands: list[torch.Tensor] = []
    for description in descriptions:
        kind, rows, cols, values, limit, limit2 = description.split()
        shape = (int(rows), int(cols)) if kind == "matrix" else (int(cols),)
        if kind == "array":
            operands.append(make_indexes(int(cols), values, int(limit), int(limit2)))
        elif values == "same" and operands:
            operands.append(operands[0].clone())
        else:
            operands.append(make_values(shape, values))
    if labels:
        operands += [
            make_indexes(2 * labels, "positions", *operands[0].shape),
            make_values((labels,), "positive"),
        ]
    return operands
