"""Ops on the tensors of TensorFlow and PyTorch."""
