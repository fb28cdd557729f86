"""Exports PyTorch models to ONNX, in an environment that has PyTorch: `python -m bench.exports`."""
