"""Compiles a TensorFlow graph ahead of time into a cached library that runs without TensorFlow."""
