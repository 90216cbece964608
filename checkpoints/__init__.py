"""The shipped runs. This folder is installed as `rma.checkpoints`."""
