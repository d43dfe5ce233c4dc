"""One rank of a training job: `python training.py DATASET FOLDER RANK START_METHOD`."""

import json
import sys
from datetime import timedelta
from pathlib import Path

import torch
from torch.utils.data import DataLoader

import recordmill


def main(path, folder, rank, start_method):
    # Made before the process group. 1,001 records are 10 batches of 50 for one rank, and 11.
    train = recordmill.load(path).to_torch("train", 50, features=["id"], shuffle=True, seed=1)
    torch.distributed.init_process_group(
        "gloo", f"file://{folder}/group", timedelta(seconds=60), world_size=2, rank=int(rank)
    )
    loader = DataLoader(train, None, num_workers=2, multiprocessing_context=start_method)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    epochs = []
    for _ in range(2):
        epochs.append([])
        for batch in loader:
            model(batch["id"].float()[:, None]).mean().backward()  # waits for the other rank
            epochs[-1].append(batch["id"].tolist())
        assert len(epochs[-1]) == len(loader)
    Path(folder, f"{rank}.json").write_text(json.dumps(epochs))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
