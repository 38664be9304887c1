"""The front ends for PyTorch, through its own ONNX exporters.

An exporter records one call, and keeps quiet about what made that call special. This package
turns its assumptions into run-time checks, and refuses modules that remember earlier calls.
"""
