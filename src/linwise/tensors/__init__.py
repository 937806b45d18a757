"""How a framework's tensors reach an op: as views, or as a node that the framework follows."""
