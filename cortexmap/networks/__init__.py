"""Topographic networks: the LLCNN, loaders, extraction and training."""
