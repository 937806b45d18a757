"""Routes TensorFlow, PyTorch, JAX and Keras; see docs/architecture.md."""
