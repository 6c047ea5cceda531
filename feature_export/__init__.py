"""The PyTorch stage: three-band guides in, cached patch tokens out.

Only `extract` imports torch, so the JAX side can share `backbones`, `cache` and `client`.
"""
